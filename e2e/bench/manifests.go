// The objects that the cases serve. An app is a route with a host of its own, and a backend of the same name.

package main

import "fmt"

const (
	gatewayName = "default/bench"
	gatewayPort = 8080
)

var routeTableName = fmt.Sprint("http/", gatewayPort, "/v2")

var gatewayManifest = fmt.Sprintf(`apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: bench}
spec:
  gatewayClassName: chancery
  listeners: [{name: http, protocol: HTTP, port: %d}]
`, gatewayPort)

func appName(index int) string { return fmt.Sprintf("app-%05d", index) }

func hostOf(app string) string { return app + ".example.com" }

func routeManifest(name, gateway, prefix, backendRef string) string {
	return fmt.Sprintf(`apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: %s}
spec:
  parentRefs: [{name: %s}]
  hostnames: [%s]
  rules:
    - matches: [{path: {type: PathPrefix, value: %s}}]
      backendRefs: [%s]
`, name, gateway, hostOf(name), prefix, backendRef)
}

// appFile is an app in file mode, with three endpoints on one port.
func appFile(name, prefix string, port int) string {
	return routeManifest(name, "bench", prefix, "{group: chancery.dev, kind: Backend, name: "+name+"}") + fmt.Sprintf(`---
apiVersion: chancery.dev/v1alpha1
kind: Backend
metadata: {name: %s}
spec:
  endpoints:
    - {address: 10.0.0.1, port: %[2]d}
    - {address: 10.0.0.2, port: %[2]d}
    - {address: 10.0.0.3, port: %[2]d}
`, name, port)
}

func serviceRoute(name, gateway, service string) string {
	return routeManifest(name, gateway, "/", "{name: "+service+", port: 80}")
}

func serviceManifest(name string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Service
metadata: {name: %s}
spec:
  ports: [{name: http, port: 80}]
`, name)
}

func sliceManifest(service string, port int) string {
	return fmt.Sprintf(`apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: %s, labels: {kubernetes.io/service-name: %[1]s}}
addressType: IPv4
ports: [{name: http, port: %d}]
endpoints: [{addresses: [%s], conditions: {ready: true}}]
`, service, port, nodeIP)
}

// clusterManifests is a Gateway whose Envoy the benchmark runs itself.
var clusterManifests = gatewayManifest + `  infrastructure:
    parametersRef: {group: chancery.dev, kind: GatewayParameters, name: bench}
---
apiVersion: chancery.dev/v1alpha1
kind: GatewayParameters
metadata: {name: bench}
spec:
  unmanaged: {serviceAccountName: envoy, serviceName: envoy}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: chancery}
spec: {controllerName: chancery.dev/gateway-controller}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: envoy}
---
apiVersion: v1
kind: Namespace
metadata: {name: chancery-system}
---
` + serviceManifest("envoy")
