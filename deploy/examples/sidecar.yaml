# Chancery as Envoy's sidecar, reading a ConfigMap. It needs no CRDs, no controller and no access to the API server.
# Envoy's bootstrap goes in a second ConfigMap:
#
#   chancery bootstrap --gateway default/web >bootstrap.yaml
#   kubectl create configmap sidecar-bootstrap --from-file bootstrap.yaml
#
# An edit of the manifests takes effect without a restart, once the kubelet has updated the volume.
apiVersion: v1
kind: ConfigMap
metadata: {name: sidecar-manifests}
data:
  gateway.yaml: |
    apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    metadata: {name: web}
    spec:
      gatewayClassName: chancery
      listeners: [{name: http, protocol: HTTP, port: 8080}]
    ---
    apiVersion: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    metadata: {name: echo}
    spec:
      parentRefs: [{name: web}]
      rules:
        - matches: [{path: {value: /echo}}]
          backendRefs: [{group: chancery.dev, kind: Backend, name: echo}]
    ---
    apiVersion: chancery.dev/v1alpha1
    kind: Backend
    metadata: {name: echo}
    spec:
      endpoints: [{address: echo, port: 80}] # The DNS name of a Service in this namespace.
---
apiVersion: v1
kind: Service
metadata: {name: sidecar}
spec:
  selector: {app: sidecar}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: sidecar}
spec:
  selector: {matchLabels: {app: sidecar}}
  template:
    metadata: {labels: {app: sidecar}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      initContainers:
        - name: chancery
          image: chancery:0.2.0
          restartPolicy: Always # It starts before Envoy and stops after it.
          args: [serve, --files, /etc/chancery, --state-dir, /var/lib/chancery]
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: manifests, mountPath: /etc/chancery}, {name: state, mountPath: /var/lib/chancery}]
      containers:
        - name: envoy
          image: docker.io/envoyproxy/envoy:distroless-v1.40.2
          args: [--config-path, /etc/envoy/bootstrap.yaml, --service-node, $(POD_NAME), --disable-hot-restart]
          env: [{name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 2} # Envoy listens once it is configured.
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: bootstrap, mountPath: /etc/envoy}]
      volumes:
        - {name: manifests, configMap: {name: sidecar-manifests}}
        - {name: state, emptyDir: {}}
        - {name: bootstrap, configMap: {name: sidecar-bootstrap}}
