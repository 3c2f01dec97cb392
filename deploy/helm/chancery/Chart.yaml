apiVersion: v2
name: chancery
description: A Gateway API controller that runs and configures stock Envoy proxies
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.31.0-0"
keywords: [gateway-api, envoy, xds, grpc]
