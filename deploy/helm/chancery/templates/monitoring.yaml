{{- $name := include "chancery.name" . }}
{{- $labels := merge (include "chancery.selector" . | fromYaml) .Values.monitoring.labels }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" $labels }}
{{- if .Values.monitoring.podMonitors }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{ toJson $metadata }}
spec:
  selector:
    matchLabels:
      {{- include "chancery.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      relabelings: [{targetLabel: job, replacement: chancery}]
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{ merge (dict "name" (print $name "-proxies")) $metadata | toJson }}
spec:
  namespaceSelector: {{ empty .Values.watchNamespaces | ternary (dict "any" true) (dict "matchNames" .Values.watchNamespaces) | toJson }}
  selector:
    matchLabels:
      app.kubernetes.io/managed-by: chancery
  podMetricsEndpoints:
    - port: metrics
      relabelings:
        - {targetLabel: job, replacement: chancery-proxy}
        - {targetLabel: gateway, sourceLabels: [__meta_kubernetes_pod_label_gateway_networking_k8s_io_gateway_name]}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ toJson $metadata }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ merge (dict "name" (print $name "-dashboard") "labels" (dict "grafana_dashboard" "1")) $metadata | toJson }}
data:
  chancery.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
