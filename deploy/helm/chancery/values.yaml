# The controller's image, which `make dist` builds.
image:
  repository: chancery
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Every replica serves proxies. One at a time writes status and runs the proxies.
replicas: 2

# Defaults for every Gateway's proxies. GatewayParameters override them.
proxy:
  image: docker.io/envoyproxy/envoy:distroless-v1.40.2
  service:
    type: LoadBalancer

# The namespaces to watch, and the only ones whose Secrets the controller may read. Empty means all.
watchNamespaces: []

# Where those who write routes and policies may aim a proxy, beyond the cluster's Services.
allow:
  # Backend objects, which hold any address or DNS name.
  backends: false
  # Services of the type ExternalName.
  externalNames: false
  # The hosts that issuers of tokens may have, such as "*.example.com". Empty means any HTTPS host.
  jwksHosts: []
  # The namespaces whose ExtensionPolicies may run scripts and raw filters, or "*". Those can do all that a proxy can.
  extensions: []

# An IngressClass, and a Gateway for it in the release's namespace.
ingress:
  enabled: false
  className: chancery
  # Whether Ingresses that name no class get this one.
  default: false
  # With ingress-nginx, the class has that controller's defaults. With none, it has the specification's.
  compatibility: ingress-nginx
  # The entries of ingress-nginx's ConfigMap, as in that chart's controller.config.
  config: {}
  # A TLS Secret in the release's namespace, for hosts without their own. Empty means a self-signed one.
  defaultCertificate: ""
  # An IngressClass of ingress-nginx to serve too, without writing the status of its Ingresses.
  adopt: ""

# Envoy's ratelimit service, for a TrafficPolicy's rateLimit.
rateLimit:
  enabled: false
  # Your Valkey or Redis, as HOST:PORT.
  store: ""
  image: docker.io/envoyproxy/ratelimit:3fb70258
  replicas: 2
  # Further variables of that service, such as REDIS_AUTH from a Secret, or REDIS_TLS.
  extraEnv: []
  resources:
    requests: {cpu: 50m, memory: 64Mi}

# A second installation in one cluster needs its own controllerName and class name, and crds.install=false.
controllerName: chancery.dev/gateway-controller
gatewayClass:
  create: true
  name: chancery
  # The name of a GatewayParameters in the release's namespace that applies to the whole class.
  parameters: ""
crds:
  install: true

monitoring:
  # PodMonitors for the controller and the proxies, and a PrometheusRule. They need the Prometheus Operator's CRDs.
  podMonitors: false
  alerts: false
  # A ConfigMap with the label grafana_dashboard, which Grafana's sidecar looks for.
  dashboard: false
  # For all of these, such as the label that your Prometheus selects by.
  labels: {}

clusterDomain: cluster.local

# Further flags and variables for `chancery serve`.
extraArgs: []
extraEnv: []

resources:
  requests: {cpu: 50m, memory: 64Mi}
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
