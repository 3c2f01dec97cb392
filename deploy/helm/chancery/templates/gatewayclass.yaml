{{- if .Values.gatewayClass.create -}}
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: {{ .Values.gatewayClass.name | quote }}
  labels:
    {{- include "chancery.selector" . | nindent 4 }}
spec:
  controllerName: {{ .Values.controllerName }}
  {{- with .Values.gatewayClass.parameters }}
  parametersRef:
    group: chancery.dev
    kind: GatewayParameters
    namespace: {{ $.Release.Namespace | quote }}
    name: {{ quote . }}
  {{- end }}
{{- end }}
