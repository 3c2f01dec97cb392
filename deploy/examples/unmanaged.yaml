# A Gateway whose Envoys you run yourself, here as a DaemonSet. Chancery writes only their bootstrap, to the
# ConfigMap edge-chancery, and serves them. Attach routes to the Gateway `edge` as usual.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: chancery
  infrastructure:
    parametersRef: {group: chancery.dev, kind: GatewayParameters, name: edge}
  listeners:
    - {name: http, protocol: HTTP, port: 8080}
---
apiVersion: chancery.dev/v1alpha1
kind: GatewayParameters
metadata: {name: edge}
spec:
  unmanaged:
    serviceAccountName: edge-envoy # Its pods get this Gateway's configuration, private keys included.
    serviceName: edge-envoy # The Gateway reports its address.
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: edge-envoy}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata: {name: edge-envoy}
spec:
  selector: {app: edge-envoy}
  ports: [{name: http, port: 8080}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: edge-envoy}
spec:
  selector: {matchLabels: {app: edge-envoy}}
  template:
    metadata: {labels: {app: edge-envoy}}
    spec:
      serviceAccountName: edge-envoy
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: envoy
          image: docker.io/envoyproxy/envoy:distroless-v1.40.2
          args: [--config-path, /etc/chancery/bootstrap.yaml, --service-node, $(POD_NAME), --disable-hot-restart]
          env: [{name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          ports: [{name: ready, containerPort: 19001}, {name: metrics, containerPort: 19002}]
          readinessProbe: {httpGet: {path: /ready, port: ready}, periodSeconds: 2}
          lifecycle:
            # Asks clients to leave, and waits until they have.
            preStop:
              exec: {command: [envoy, --config-path, /etc/chancery/drain.yaml, --disable-hot-restart, --concurrency, "1"]}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: bootstrap, mountPath: /etc/chancery}
            - {name: token, mountPath: /var/run/secrets/chancery}
            - {name: sockets, mountPath: /run/envoy}
      volumes:
        - {name: bootstrap, configMap: {name: edge-chancery}}
        - name: token
          projected:
            # The audience is the controller's name.
            sources: [{serviceAccountToken: {path: token, audience: chancery.dev/gateway-controller}}]
        - {name: sockets, emptyDir: {}}
