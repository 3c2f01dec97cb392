# Stages the changes to the Gateway of http-gateway.yaml. `make demo` shows it take a bad one back.
apiVersion: chancery.dev/v1alpha1
kind: RolloutPolicy
metadata: {name: web}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: web}]
  steps: [{proxies: 1, hold: 10s}, {proxies: 50%, hold: 10s}]   # then all
