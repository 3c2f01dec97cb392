{{- define "chancery.clusterRules" -}}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
- apiGroups: [gateway.networking.k8s.io]
  resources: [gatewayclasses]
  verbs: [list, watch]
- apiGroups: [gateway.networking.k8s.io]
  resources: [gatewayclasses/status]
  verbs: [patch]
- apiGroups: [networking.k8s.io]
  resources: [ingressclasses]
  verbs: [list, watch]
# A proxy's zone is that of its node.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get]
# Proxies prove themselves with service account tokens.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
{{- end }}

{{- define "chancery.watchedRules" -}}
- apiGroups: [gateway.networking.k8s.io]
  resources:
    [backendtlspolicies, gateways, grpcroutes, httproutes, listenersets, referencegrants, tcproutes, tlsroutes, udproutes]
  verbs: [list, watch]
- apiGroups: [gateway.networking.k8s.io]
  resources:
    - backendtlspolicies/status
    - gateways/status
    - grpcroutes/status
    - httproutes/status
    - listenersets/status
    - tcproutes/status
    - tlsroutes/status
    - udproutes/status
  verbs: [patch]
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [list, watch]
- apiGroups: [networking.k8s.io]
  resources: [ingresses/status]
  verbs: [patch]
{{- $kinds := list }}
{{- $statuses := list }}
{{- range .Files.Get "crds.yaml" | splitList "\n---\n" }}
{{- with (fromYaml .).spec }}
{{- $kinds = append $kinds .names.plural }}
{{- if (first .versions).subresources }}
{{- $statuses = append $statuses (print .names.plural "/status") }}
{{- end }}
{{- end }}
{{- end }}
- apiGroups: [chancery.dev]
  resources: [{{ sortAlpha $kinds | join ", " }}]
  verbs: [list, watch]
- apiGroups: [chancery.dev]
  resources:
    [{{ sortAlpha $statuses | join ", " }}]
  verbs: [patch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
# The proxies of a Gateway run in its namespace.
- apiGroups: [""]
  resources: [configmaps, serviceaccounts, services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apps]
  resources: [daemonsets, deployments]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, patch, delete]
{{- end }}

{{- define "chancery.ownRules" -}}
# RBAC cannot limit `create` to a name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "chancery.name" . }}]
  verbs: [get, update]
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "chancery.name" . }}-ca]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "chancery.name" . }}-issuers]
  verbs: [get, patch]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "chancery.name" . }}-rollouts, {{ include "chancery.name" . }}-replicas]
  verbs: [list, watch, patch]
- apiGroups: [chancery.dev]
  resources: [gatewayparameters]
  verbs: [list, watch]
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "chancery.metadata" . | nindent 2 }}
{{- $name := include "chancery.clusterName" . }}
{{- include "chancery.grant" (dict "root" . "rules" "chancery.ownRules" "name" (include "chancery.name" .) "namespace" .Release.Namespace) }}
{{- include "chancery.grant" (dict "root" . "rules" "chancery.clusterRules" "name" $name) }}
{{- range .Values.watchNamespaces | default (list "") }}
{{- include "chancery.grant" (dict "root" $ "rules" "chancery.watchedRules" "name" (print $name ".watched") "namespace" .) }}
{{- end }}
