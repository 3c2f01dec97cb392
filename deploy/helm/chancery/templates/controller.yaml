{{- $name := include "chancery.name" . -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "chancery.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "chancery.selector" . | nindent 4 }}
  ports:
    - {name: xds, port: 18000, targetPort: xds}
    - {name: metrics, port: 18002, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "chancery.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "chancery.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "chancery.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      # Service links would define CHANCERY_* variables, which `chancery serve` reads as flags.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: chancery
          image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --kubernetes
            - --xds-address=[::]:18000
            - --metrics-address=[::]:18002
            - --service-name={{ $name }}
            - --advertise-address={{ $name }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}:18000
            - --controller-name={{ .Values.controllerName }}
            - --proxy-image={{ .Values.proxy.image }}
            - --proxy-service-type={{ .Values.proxy.service.type }}
            {{- with .Values.watchNamespaces }}
            - --watch-namespaces={{ join "," . }}
            {{- end }}
            {{- if .Values.allow.backends }}
            - --allow-backends
            {{- end }}
            {{- if .Values.allow.externalNames }}
            - --allow-external-names
            {{- end }}
            {{- with .Values.allow.jwksHosts }}
            - --allow-jwks-hosts={{ join "," . }}
            {{- end }}
            {{- with .Values.allow.extensions }}
            - --allow-extensions={{ join "," . }}
            {{- end }}
            {{- if and (.Values.ingress).enabled (.Values.ingress).adopt }}
            - --adopt-ingress-class={{ .Values.ingress.adopt }}={{ .Release.Namespace }}/{{ $name }}-ingress
            {{- end }}
            {{- if (.Values.rateLimit).enabled }}
            - --rate-limit-service={{ $name }}-ratelimit.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}:8081
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: CHANCERY_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: CHANCERY_POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: CHANCERY_POD_IPS
              valueFrom: {fieldRef: {fieldPath: status.podIPs}}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: xds, containerPort: 18000}
            - {name: metrics, containerPort: 18002}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "chancery.selector" . | nindent 14 }}
      {{- range $field, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "chancery.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "chancery.selector" . | nindent 6 }}
{{- end }}
