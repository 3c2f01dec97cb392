{{/* The name of the release's objects. Proxies dial the Service by it, so it must not change on upgrade. */}}
{{- define "chancery.name" -}}
{{- if contains "chancery" .Release.Name }}{{ .Release.Name }}{{ else }}{{ .Release.Name }}-chancery{{ end }}
{{- end }}

{{/* The name of objects outside the release's namespace, where two releases may meet. */}}
{{- define "chancery.clusterName" -}}
{{ include "chancery.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "chancery.selector" -}}
app.kubernetes.io/name: chancery
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "chancery.metadata" -}}
name: {{ include "chancery.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "chancery.selector" . | nindent 2 }}
{{- end }}

{{/* A Role, or a ClusterRole if no namespace is given, and its binding to the controller. */}}
{{- define "chancery.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $metadata := dict "name" .name "labels" (include "chancery.selector" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- include .rules .root | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "chancery.name" .root }}, namespace: {{ .root.Release.Namespace | quote }}}
{{- end }}
