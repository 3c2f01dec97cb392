# An HTTP gateway that sends all traffic to `blue`, and to `green` only what asks for it. `make demo` runs it.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: web}
spec:
  gatewayClassName: chancery
  listeners:
    - {name: http, protocol: HTTP, port: 8080}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: shop}
spec:
  parentRefs: [{name: web}]
  rules:
    - matches: [{headers: [{name: x-canary, value: "true"}]}]
      backendRefs: [{group: chancery.dev, kind: Backend, name: green}]
    - backendRefs:
        - {group: chancery.dev, kind: Backend, name: blue, weight: 100}
        - {group: chancery.dev, kind: Backend, name: green, weight: 0}
---
apiVersion: chancery.dev/v1alpha1
kind: Backend
metadata: {name: blue}
spec:
  endpoints: [{address: 127.0.0.1, port: 9001}]
---
apiVersion: chancery.dev/v1alpha1
kind: Backend
metadata: {name: green}
spec:
  endpoints: [{address: 127.0.0.1, port: 9002}]
