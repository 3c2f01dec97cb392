{{- if (.Values.ingress).enabled -}}
{{- $name := print (include "chancery.name" .) "-ingress" -}}
{{- $isNginx := eq .Values.ingress.compatibility "ingress-nginx" -}}
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: {{ .Values.ingress.className | quote }}
  labels:
    {{- include "chancery.selector" . | nindent 4 }}
  annotations:
    ingressclass.kubernetes.io/is-default-class: {{ .Values.ingress.default | quote }}
    {{- if $isNginx }}
    chancery.dev/compatibility: ingress-nginx
    chancery.dev/config-map: {{ .Release.Namespace }}/{{ $name }}
    {{- end }}
spec:
  controller: chancery.dev/ingress-controller
  parameters:
    apiGroup: gateway.networking.k8s.io
    kind: Gateway
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
    scope: Namespace
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  gatewayClassName: {{ .Values.gatewayClass.name | quote }}
  # Whoever may write an Ingress may move it to a route.
  allowedListeners: {namespaces: {from: Same}}
  listeners:
    - {name: http, protocol: HTTP, port: 80, allowedRoutes: {namespaces: {from: All}}}
    - name: https
      protocol: HTTPS
      port: 443
      allowedRoutes: {namespaces: {from: All}}
      tls:
        certificateRefs: [{name: {{ .Values.ingress.defaultCertificate | default (print $name "-default") | quote }}}]
{{- if not .Values.ingress.defaultCertificate }}
{{- $made := genSelfSignedCert "Chancery default certificate" nil (list "ingress.invalid") 3650 }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (print $name "-default")).data }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-default
  namespace: {{ .Release.Namespace | quote }}
type: kubernetes.io/tls
data:
  {{- $kept | default (dict "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key)) | toYaml | nindent 2 }}
{{- end }}
{{- if $isNginx }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
data:
  {{- range $key, $value := .Values.ingress.config }}
  {{ quote $key }}: {{ kindIs "float64" $value | ternary (int64 $value) $value | toString | quote }}
  {{- end }}
{{- end }}
{{- if and .Values.watchNamespaces (not (has .Release.Namespace .Values.watchNamespaces)) }}
{{- fail "ingress.enabled puts a Gateway in the release's namespace, so add that to watchNamespaces" }}
{{- end }}
{{- end }}
