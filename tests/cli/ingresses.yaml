# Ingresses from the charts and guides of 62 projects, each under a comment that names its source. A model chose them,
# and rendered the charts' templates by reading them. Namespaces and hosts are renamed; annotations and paths are not.
---
# ingress-nginx: kubernetes/ingress-nginx docs/examples/affinity/cookie/ingress.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: nginx-test
  namespace: c001
  annotations:
    nginx.ingress.kubernetes.io/affinity: "cookie"
    nginx.ingress.kubernetes.io/session-cookie-name: "route"
    nginx.ingress.kubernetes.io/session-cookie-expires: "172800"
    nginx.ingress.kubernetes.io/session-cookie-max-age: "172800"
spec:
  rules:
  - host: "app.c001.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: http-svc, port: {number: 80}}}}
---
# ingress-nginx: kubernetes/ingress-nginx docs/examples/auth/basic/README.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: ingress-with-auth
  namespace: c002
  annotations:
    nginx.ingress.kubernetes.io/auth-type: "basic"
    nginx.ingress.kubernetes.io/auth-secret: "basic-auth"
    nginx.ingress.kubernetes.io/auth-realm: "Authentication Required - foo"
spec:
  rules:
  - host: "app.c002.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: http-svc, port: {number: 80}}}}
---
# ingress-nginx: kubernetes/ingress-nginx docs/examples/auth/client-certs/ingress.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: nginx-test
  namespace: c003
  annotations:
    nginx.ingress.kubernetes.io/auth-tls-verify-client: "on"
    nginx.ingress.kubernetes.io/auth-tls-secret: "default/ca-secret"
    nginx.ingress.kubernetes.io/auth-tls-verify-depth: "1"
    nginx.ingress.kubernetes.io/auth-tls-error-page: "http://www.mysite.com/error-cert.html"
    nginx.ingress.kubernetes.io/auth-tls-pass-certificate-to-upstream: "true"
spec:
  tls: [{hosts: [app.c003.test], secretName: tls-secret}]
  rules:
  - host: "app.c003.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: http-svc, port: {number: 80}}}}
---
# ingress-nginx: kubernetes/ingress-nginx docs/examples/auth/external-auth/ingress.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: external-auth
  namespace: c004
  annotations:
    nginx.ingress.kubernetes.io/auth-url: "https://httpbin.org/basic-auth/user/passwd"
spec:
  rules:
  - host: "app.c004.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: http-svc, port: {number: 80}}}}
---
# ingress-nginx: kubernetes/ingress-nginx docs/examples/auth/oauth-external-auth/dashboard-ingress.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: external-auth-oauth2
  namespace: c005
  annotations:
    nginx.ingress.kubernetes.io/auth-url: "https://$host/oauth2/auth"
    nginx.ingress.kubernetes.io/auth-signin: "https://$host/oauth2/start?rd=$request_uri"
spec:
  rules:
  - host: "app.c005.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: kubernetes-dashboard, port: {number: 80}}}}
---
# ingress-nginx: kubernetes/ingress-nginx docs/examples/auth/oauth-external-auth/dashboard-ingress.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: oauth2-proxy, namespace: c005}
spec:
  tls: [{hosts: [app.c005.test], secretName: ingress-secret}]
  rules:
  - host: "app.c005.test"
    http:
      paths:
      - {path: /oauth2, pathType: ImplementationSpecific, backend: {service: {name: oauth2-proxy, port: {number: 4180}}}}
---
# ingress-nginx: kubernetes/ingress-nginx docs/examples/canary/README.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: production, namespace: c007}
spec:
  rules:
  - host: "app.c007.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: production, port: {number: 80}}}}
---
# ingress-nginx: kubernetes/ingress-nginx docs/examples/canary/README.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: canary
  namespace: c007
  annotations:
    nginx.ingress.kubernetes.io/canary: "true"
    nginx.ingress.kubernetes.io/canary-weight: "50"
spec:
  rules:
  - host: "app.c007.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: canary, port: {number: 80}}}}
---
# ingress-nginx: kubernetes/ingress-nginx docs/examples/chashsubset/deployment.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: nginxhello-ingress
  namespace: c009
  annotations:
    nginx.ingress.kubernetes.io/upstream-hash-by: "$arg_predictorid"
    nginx.ingress.kubernetes.io/upstream-hash-by-subset: "true"
    nginx.ingress.kubernetes.io/upstream-hash-by-subset-size: "3"
spec:
  rules:
  - host: "app.c009.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: nginxhello, port: {number: 80}}}}
---
# ingress-nginx: kubernetes/ingress-nginx docs/examples/customization/configuration-snippets/ingress.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: nginx-configuration-snippet
  namespace: c010
  annotations:
    nginx.ingress.kubernetes.io/configuration-snippet: "more_set_headers \"Request-Id: $req_id\";\n"
spec:
  rules:
  - host: "app.c010.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: http-svc, port: {number: 80}}}}
---
# ingress-nginx: kubernetes/ingress-nginx docs/examples/customization/external-auth-headers/echo-service.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: public-demo-echo-service
  namespace: c011
  annotations:
    nginx.ingress.kubernetes.io/auth-url: "http://demo-auth-service.default.svc.cluster.local?code=200"
    nginx.ingress.kubernetes.io/auth-response-headers: "UserID, UserRole"
spec:
  rules:
  - host: "app.c011.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: demo-echo-service, port: {number: 80}}}}
---
# ingress-nginx: kubernetes/ingress-nginx docs/examples/customization/external-auth-headers/echo-service.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: secure-demo-echo-service
  namespace: c012
  annotations:
    nginx.ingress.kubernetes.io/auth-url: "http://demo-auth-service.default.svc.cluster.local"
    nginx.ingress.kubernetes.io/auth-response-headers: "UserID, UserRole"
spec:
  rules:
  - host: "app.c012.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: demo-echo-service, port: {number: 80}}}}
---
# Argo CD: argoproj/argo-cd docs/operator-manual/ingress.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: argocd-server-ingress
  namespace: c013
  annotations:
    nginx.ingress.kubernetes.io/force-ssl-redirect: "true"
    nginx.ingress.kubernetes.io/ssl-passthrough: "true"
spec:
  rules:
  - host: "app.c013.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: argocd-server, port: {name: https}}}}
---
# Argo CD: argoproj/argo-cd docs/operator-manual/ingress.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: argocd-server-ingress
  namespace: c014
  annotations:
    nginx.ingress.kubernetes.io/ssl-passthrough: "true"
    nginx.ingress.kubernetes.io/backend-protocol: "HTTPS"
spec:
  tls: [{hosts: [app.c014.test], secretName: argocd-server-tls}]
  rules:
  - host: "app.c014.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: argocd-server, port: {name: https}}}}
---
# Argo CD: argoproj/argo-cd docs/operator-manual/ingress.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: argocd-server-http-ingress
  namespace: c015
  annotations:
    nginx.ingress.kubernetes.io/force-ssl-redirect: "true"
    nginx.ingress.kubernetes.io/backend-protocol: "HTTP"
spec:
  tls: [{hosts: [app.c015.test], secretName: argocd-ingress-http}]
  rules:
  - host: "app.c015.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: argocd-server, port: {name: http}}}}
---
# Harbor: goharbor/harbor-helm templates/ingress/ingress.yaml + values.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: harbor-ingress
  namespace: c016
  annotations:
    nginx.ingress.kubernetes.io/ssl-redirect: "true"
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
spec:
  tls: [{hosts: [core.c016.test], secretName: harbor-ingress}]
  rules:
  - host: "core.c016.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: harbor-portal, port: {number: 80}}}}
      - {path: /api/, pathType: ImplementationSpecific, backend: {service: {name: harbor-core, port: {number: 80}}}}
      - {path: /service/, pathType: ImplementationSpecific, backend: {service: {name: harbor-core, port: {number: 80}}}}
      - {path: /v2/, pathType: ImplementationSpecific, backend: {service: {name: harbor-core, port: {number: 80}}}}
      - {path: /chartrepo/, pathType: ImplementationSpecific, backend: {service: {name: harbor-core, port: {number: 80}}}}
      - {path: /c/, pathType: ImplementationSpecific, backend: {service: {name: harbor-core, port: {number: 80}}}}
---
# Grafana: grafana/helm-charts charts/grafana/templates/ingress.yaml + values.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: grafana, namespace: c017}
spec:
  rules:
  - host: "app.c017.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: grafana, port: {number: 80}}}}
---
# Rancher: rancher/rancher chart/templates/ingress.yaml + values.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: rancher
  namespace: c018
  annotations:
    nginx.ingress.kubernetes.io/proxy-connect-timeout: "30"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "1800"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "1800"
spec:
  tls: [{hosts: [app.c018.test], secretName: tls-rancher-ingress}]
  rules:
  - host: "app.c018.test"
    http:
      paths:
      - {pathType: ImplementationSpecific, backend: {service: {name: rancher, port: {number: 80}}}}
---
# Kubernetes Dashboard: kubernetes/dashboard charts/kubernetes-dashboard/templates/networking/ingress.yaml + values.yaml (inferred: port 443, from the Kong subchart)
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: kubernetes-dashboard
  namespace: c019
  annotations:
    nginx.ingress.kubernetes.io/backend-protocol: "HTTPS"
    nginx.ingress.kubernetes.io/ssl-passthrough: "true"
    nginx.ingress.kubernetes.io/ssl-redirect: "true"
spec:
  tls: [{hosts: [app.c019.test], secretName: kubernetes-dashboard-certs}]
  rules:
  - host: "app.c019.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: kubernetes-dashboard-kong-proxy, port: {number: 443}}}}
---
# Nextcloud: nextcloud/helm charts/nextcloud/templates/ingress.yaml + values.yaml (with the ingress-nginx annotations that values.yaml gives in comments)
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: nextcloud
  namespace: c020
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "4G"
    nginx.ingress.kubernetes.io/server-snippet: "server_tokens off;\nproxy_hide_header X-Powered-By;\n\nrewrite ^/.well-known/webfinger /public.php?service=webfinger last;\nrewrite ^/.well-known/host-meta /public.php?service=host-meta last;\nrewrite ^/.well-known/host-meta.json /public.php?service=host-meta-json;\nlocation = /.well-known/carddav {\n  return 301 $scheme://$host/remote.php/dav;\n}\nlocation = /.well-known/caldav {\n  return 301 $scheme://$host/remote.php/dav;\n}\nlocation = /robots.txt {\n  allow all;\n  log_not_found off;\n  access_log off;\n}\nlocation ~ ^/(?:build|tests|config|lib|3rdparty|templates|data)/ {\n  deny all;\n}\nlocation ~ ^/(?:autotest|occ|issue|indie|db_|console) {\n  deny all;\n}"
spec:
  rules:
  - host: "app.c020.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: nextcloud, port: {number: 8080}}}}
---
# Mastodon: mastodon/mastodon chart/templates/ingress.yaml + mastodon/chart values.yaml (with the ingress-nginx annotations that values.yaml gives in comments)
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: mastodon
  namespace: c021
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "40m"
spec:
  tls: [{hosts: [app.c021.test], secretName: mastodon-tls}]
  rules:
  - host: "app.c021.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: mastodon-web, port: {number: 3000}}}}
      - {path: /api/v1/streaming, pathType: ImplementationSpecific, backend: {service: {name: mastodon-streaming, port: {number: 4000}}}}
---
# oauth2-proxy: oauth2-proxy/manifests helm/oauth2-proxy/templates/ingress.yaml + values.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: oauth2-proxy, namespace: c022}
spec:
  rules:
  - host: "app.c022.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: oauth2-proxy, port: {number: 80}}}}
---
# Vault: hashicorp/vault-helm templates/server-ingress.yaml + values.yaml (inferred: Service port 8200, from the probes)
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: vault, namespace: c023}
spec:
  rules:
  - host: "app.c023.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: vault, port: {number: 8200}}}}
---
# MinIO: minio/minio helm/minio/templates/ingress.yaml + values.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: minio, namespace: c024}
spec:
  rules:
  - host: "app.c024.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: minio, port: {number: 9000}}}}
---
# SonarQube: SonarSource/helm-chart-sonarqube charts/sonarqube/templates/ingress.yaml + values.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: sonarqube, namespace: c025}
spec:
  rules:
  - host: "app.c025.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: sonarqube, port: {number: 9000}}}}
---
# Kubernetes docs: kubernetes/website content/en/examples/service/networking/minimal-ingress.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: minimal-ingress, namespace: c026}
spec:
  rules:
  - http:
      paths:
      - {path: /testpath, pathType: Prefix, backend: {service: {name: test, port: {number: 80}}}}
---
# Kubernetes docs: kubernetes/website content/en/examples/service/networking/ingress-wildcard-host.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: ingress-wildcard-host, namespace: c027}
spec:
  rules:
  - host: "foo.c027.test"
    http:
      paths:
      - {path: /bar, pathType: Prefix, backend: {service: {name: service1, port: {number: 80}}}}
  - host: "*.foo.com"
    http:
      paths:
      - {path: /foo, pathType: Prefix, backend: {service: {name: service2, port: {number: 80}}}}
---
# Kubernetes docs: kubernetes/website content/en/examples/service/networking/simple-fanout-example.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: simple-fanout-example, namespace: c028}
spec:
  rules:
  - host: "foo.c028.test"
    http:
      paths:
      - {path: /foo, pathType: Prefix, backend: {service: {name: service1, port: {number: 4200}}}}
      - {path: /bar, pathType: Prefix, backend: {service: {name: service2, port: {number: 8080}}}}
---
# cert-manager: cert-manager/website content/docs/tutorials/acme/example/ingress-tls-final.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: kuard, namespace: c029}
spec:
  tls: [{hosts: [app.c029.test], secretName: quickstart-example-tls}]
  rules:
  - host: "app.c029.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: kuard, port: {number: 80}}}}
---
# kind: kubernetes-sigs/kind site/static/examples/ingress/usage.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: example-ingress
  namespace: c030
  annotations:
    nginx.ingress.kubernetes.io/rewrite-target: "/$2"
spec:
  rules:
  - http:
      paths:
      - {path: /foo(/|$)(.*), pathType: Prefix, backend: {service: {name: foo-service, port: {number: 8080}}}}
      - {path: /bar(/|$)(.*), pathType: Prefix, backend: {service: {name: bar-service, port: {number: 8080}}}}
---
# Keycloak: keycloak/keycloak-quickstarts kubernetes/keycloak-ingress.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: keycloak, namespace: c031}
spec:
  tls: [{hosts: [app.c031.test]}]
  rules:
  - host: "app.c031.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: keycloak, port: {number: 8080}}}}
---
# Azure AKS docs: MicrosoftDocs/azure-docs articles/aks/ingress-basic.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: hello-world-ingress
  namespace: c032
  annotations:
    nginx.ingress.kubernetes.io/ssl-redirect: "false"
    nginx.ingress.kubernetes.io/use-regex: "true"
    nginx.ingress.kubernetes.io/rewrite-target: "/$2"
spec:
  rules:
  - http:
      paths:
      - {path: /hello-world-one(/|$)(.*), pathType: Prefix, backend: {service: {name: aks-helloworld-one, port: {number: 80}}}}
      - {path: /hello-world-two(/|$)(.*), pathType: Prefix, backend: {service: {name: aks-helloworld-two, port: {number: 80}}}}
      - {path: /(.*), pathType: Prefix, backend: {service: {name: aks-helloworld-one, port: {number: 80}}}}
---
# Azure AKS docs: MicrosoftDocs/azure-docs articles/aks/ingress-basic.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: hello-world-ingress-static
  namespace: c033
  annotations:
    nginx.ingress.kubernetes.io/ssl-redirect: "false"
    nginx.ingress.kubernetes.io/rewrite-target: "/static/$2"
spec:
  rules:
  - http:
      paths:
      - {path: /static(/|$)(.*), pathType: Prefix, backend: {service: {name: aks-helloworld-one, port: {number: 80}}}}
---
# JupyterHub: jupyterhub/zero-to-jupyterhub-k8s jupyterhub/templates/ingress.yaml + values.yaml (one host supplied)
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: jupyterhub, namespace: c034}
spec:
  rules:
  - host: "app.c034.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: proxy-public, port: {number: 80}}}}
---
# Rook: rook/rook deploy/examples/dashboard-ingress-https.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: rook-ceph-mgr-dashboard
  namespace: c035
  annotations:
    nginx.ingress.kubernetes.io/backend-protocol: "HTTPS"
    nginx.ingress.kubernetes.io/server-snippet: "proxy_ssl_verify off;\n"
spec:
  tls: [{hosts: [app.c035.test], secretName: rook-ceph.example.com}]
  rules:
  - host: "app.c035.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: rook-ceph-mgr-dashboard, port: {name: https-dashboard}}}}
---
# kube-prometheus: prometheus-operator/kube-prometheus examples/ingress.jsonnet
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: alertmanager-main
  namespace: c036
  annotations:
    nginx.ingress.kubernetes.io/auth-type: "basic"
    nginx.ingress.kubernetes.io/auth-secret: "basic-auth"
    nginx.ingress.kubernetes.io/auth-realm: "Authentication Required"
spec:
  rules:
  - host: "app.c036.test"
    http:
      paths:
      - {pathType: ImplementationSpecific, backend: {service: {name: alertmanager-main, port: {name: web}}}}
---
# kube-prometheus: prometheus-operator/kube-prometheus examples/ingress.jsonnet
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: grafana
  namespace: c037
  annotations:
    nginx.ingress.kubernetes.io/auth-type: "basic"
    nginx.ingress.kubernetes.io/auth-secret: "basic-auth"
    nginx.ingress.kubernetes.io/auth-realm: "Authentication Required"
spec:
  rules:
  - host: "app.c037.test"
    http:
      paths:
      - {pathType: ImplementationSpecific, backend: {service: {name: grafana, port: {name: http}}}}
---
# kube-prometheus: prometheus-operator/kube-prometheus examples/ingress.jsonnet
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: prometheus-k8s
  namespace: c038
  annotations:
    nginx.ingress.kubernetes.io/auth-type: "basic"
    nginx.ingress.kubernetes.io/auth-secret: "basic-auth"
    nginx.ingress.kubernetes.io/auth-realm: "Authentication Required"
spec:
  rules:
  - host: "app.c038.test"
    http:
      paths:
      - {pathType: ImplementationSpecific, backend: {service: {name: prometheus-k8s, port: {name: web}}}}
---
# Longhorn: https://longhorn.io/docs/0.8.0/users-guide/longhorn-ingress
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: longhorn-ingress
  namespace: c039
  annotations:
    nginx.ingress.kubernetes.io/auth-type: "basic"
    nginx.ingress.kubernetes.io/auth-secret: "basic-auth"
    nginx.ingress.kubernetes.io/auth-realm: "Authentication Required "
spec:
  rules:
  - http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: longhorn-frontend, port: {number: 80}}}}
---
# HCL Connections: https://help.hcl-software.com/connections/latest/connectors/wcec/deployment/post-installation/setup-ingress.html
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: cnx-ingress-web-engine
  namespace: c040
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "50m"
    nginx.ingress.kubernetes.io/backend-protocol: "HTTPS"
spec:
  rules:
  - host: "*.your-domain.com"
    http:
      paths:
      - {path: /wps/(.*), pathType: ImplementationSpecific, backend: {service: {name: release-web-engine-headless, port: {number: 9443}}}}
---
# Civo: https://civo.com/marketplace/nginx
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: yourapp-ingress, namespace: c041}
spec:
  rules:
  - host: "app.c041.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: yourapp-service, port: {number: 80}}}}
---
# MinIO: minio/minio helm/minio/templates/console-ingress.yaml + values.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: minio, namespace: c042}
spec:
  rules:
  - host: "console.c042.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: minio, port: {number: 9001}}}}
---
# MinIO: minio/operator docs/nginx-ingress.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: ingress-minio
  namespace: c043
  annotations:
    nginx.ingress.kubernetes.io/proxy-ssl-verify: "off"
    nginx.ingress.kubernetes.io/backend-protocol: "HTTPS"
    nginx.ingress.kubernetes.io/rewrite-target: "/"
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/server-snippet: "client_max_body_size 0;\n"
spec:
  tls: [{hosts: [app.c043.test], secretName: nginx-tls}]
  rules:
  - host: "app.c043.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: minio, port: {number: 443}}}}
---
# Argo Workflows: argoproj/argo-workflows docs/argo-server.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: argo-server
  namespace: c044
  annotations:
    nginx.ingress.kubernetes.io/backend-protocol: "https"
spec:
  rules:
  - http:
      paths:
      - {path: /argo(/|$)(.*), pathType: Prefix, backend: {service: {name: argo-server, port: {number: 2746}}}}
---
# Argo Rollouts: argoproj/argo-rollouts docs/getting-started/nginx/index.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: rollouts-demo-stable, namespace: c045}
spec:
  rules:
  - host: "app.c045.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: rollouts-demo-stable, port: {number: 80}}}}
---
# Argo Rollouts: argoproj/argo-rollouts docs/getting-started/nginx/index.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: rollouts-demo-rollouts-demo-stable-canary
  namespace: c045
  annotations:
    nginx.ingress.kubernetes.io/canary: "true"
    nginx.ingress.kubernetes.io/canary-weight: "5"
spec:
  rules:
  - host: "app.c045.test"
    http:
      paths:
      - {pathType: ImplementationSpecific, backend: {service: {name: rollouts-demo-canary, port: {number: 80}}}}
---
# Flagger: fluxcd/flagger docs/gitbook/tutorials/nginx-progressive-delivery.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: podinfo, namespace: c047}
spec:
  rules:
  - host: "app.c047.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: podinfo, port: {number: 80}}}}
---
# ExternalDNS: kubernetes-sigs/external-dns docs/tutorials/public-private-route53.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: app-public, namespace: c048}
spec:
  rules:
  - host: "app.c048.test"
    http:
      paths:
      - {pathType: ImplementationSpecific, backend: {service: {name: app, port: {number: 80}}}}
---
# ExternalDNS: kubernetes-sigs/external-dns docs/tutorials/public-private-route53.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: app-private, namespace: c049}
spec:
  rules:
  - host: "app.c049.test"
    http:
      paths:
      - {pathType: ImplementationSpecific, backend: {service: {name: app, port: {number: 80}}}}
---
# ExternalDNS: kubernetes-sigs/external-dns docs/tutorials/public-private-route53.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: app-public, namespace: c050}
spec:
  tls: [{hosts: [app.c050.test], secretName: app-tls}]
  rules:
  - host: "app.c050.test"
    http:
      paths:
      - {pathType: ImplementationSpecific, backend: {service: {name: app, port: {number: 80}}}}
---
# minikube: kubernetes/minikube deploy/addons/ingress-dns/example/example.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: example-ingress, namespace: c051}
spec:
  rules:
  - host: "hello-john.c051.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: hello-world-app, port: {number: 80}}}}
  - host: "hello-jane.c051.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: hello-world-app, port: {number: 80}}}}
---
# Tekton: tektoncd/dashboard docs/install.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: tekton-dashboard, namespace: c052}
spec:
  rules:
  - host: "app.c052.test"
    http:
      paths:
      - {pathType: ImplementationSpecific, backend: {service: {name: tekton-dashboard, port: {number: 9097}}}}
---
# Flink operator: apache/flink-kubernetes-operator docs/content/docs/operations/ingress.md (host and http are separate rules in the source)
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: advanced-ingress
  namespace: c053
  annotations:
    nginx.ingress.kubernetes.io/rewrite-target: "/$2"
spec:
  rules:
  - host: "flink.c053.test"
  - http:
      paths:
      - {path: /default/advanced-ingress(/|$)(.*), pathType: ImplementationSpecific, backend: {service: {name: advanced-ingress-rest, port: {number: 8081}}}}
---
# Jenkins: jenkinsci/helm-charts charts/jenkins/templates/jenkins-controller-ingress.yaml + values.yaml (inferred: port 8080, from a comment)
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: jenkins, namespace: c054}
spec:
  rules:
  - http:
      paths:
      - {pathType: ImplementationSpecific, backend: {service: {name: jenkins, port: {number: 8080}}}}
---
# Superset: apache/superset helm/superset/templates/ingress.yaml + values.yaml (with the ingress-nginx annotations that values.yaml gives in comments)
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: superset
  namespace: c055
  annotations:
    nginx.ingress.kubernetes.io/proxy-connect-timeout: "300"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "300"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "300"
spec:
  rules:
  - host: "app.c055.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: superset, port: {name: http}}}}
---
# Airflow: apache/airflow chart/templates/webserver/webserver-ingress.yaml + values.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: airflow-ingress, namespace: c056}
spec:
  rules:
  - http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: airflow-webserver, port: {name: airflow-ui}}}}
---
# Airflow: apache/airflow chart/templates/flower/flower-ingress.yaml + values.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: airflow-flower-ingress, namespace: c057}
spec:
  rules:
  - http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: airflow-flower, port: {name: flower-ui}}}}
---
# Bitnami charts: bitnami/charts bitnami/wordpress/templates/ingress.yaml + values.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: wordpress, namespace: c058}
spec:
  rules:
  - host: "app.c058.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: wordpress, port: {name: http}}}}
---
# Dex: dexidp/helm-charts charts/dex/templates/ingress.yaml + values.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: dex, namespace: c059}
spec:
  rules:
  - host: "app.c059.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: dex, port: {number: 5556}}}}
---
# Immich: immich-app/immich-charts charts/immich/values.yaml + templates/server.yaml (inferred: pathType, set by a library chart)
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: immich-server
  namespace: c060
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
spec:
  rules:
  - host: "app.c060.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: immich-server, port: {number: 3001}}}}
---
# Collabora Online: CollaboraOnline/online kubernetes/helm/collabora-online/README.md (nginx values) + templates/ingress.yaml (port)
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: collabora-online
  namespace: c061
  annotations:
    nginx.ingress.kubernetes.io/upstream-hash-by: "$arg_WOPISrc"
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "600"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "600"
spec:
  rules:
  - host: "app.c061.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: collabora-online, port: {number: 9980}}}}
---
# Prometheus Operator: prometheus-operator/prometheus-operator Documentation/user-guides/exposing-prometheus-and-alertmanager.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: monitoring
  namespace: c062
  annotations:
    nginx.ingress.kubernetes.io/rewrite-target: "/$2"
spec:
  rules:
  - http:
      paths:
      - {path: /prometheus(/|$)(.*), pathType: ImplementationSpecific, backend: {service: {name: prometheus-main, port: {number: 9090}}}}
      - {path: /alertmanager(/|$)(.*), pathType: ImplementationSpecific, backend: {service: {name: alertmanager-main, port: {number: 9093}}}}
---
# podinfo: stefanprodan/podinfo charts/podinfo/templates/ingress.yaml + values.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: podinfo, namespace: c063}
spec:
  rules:
  - host: "app.c063.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: podinfo, port: {name: http}}}}
---
# GitLab: nobidev/gitlab-charts charts/gitlab/charts/webservice/templates/_ingress.tpl + _nginx.tpl + values.yaml (a third-party mirror; inferred: path, pathType and TLS on, from the parent chart)
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: gitlab-webservice-default
  namespace: c064
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "512m"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "600"
    nginx.ingress.kubernetes.io/proxy-connect-timeout: "15"
    nginx.ingress.kubernetes.io/service-upstream: "true"
spec:
  tls: [{hosts: [app.c064.test], secretName: gitlab-gitlab-tls}]
  rules:
  - host: "app.c064.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: gitlab-webservice-default, port: {number: 8181}}}}
---
# GitLab: nobidev/gitlab-charts charts/registry/templates/ingress.yaml + values.yaml (a third-party mirror; inferred: path, pathType and TLS on, from the parent chart)
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: gitlab-registry
  namespace: c065
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "900"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
spec:
  tls: [{hosts: [app.c065.test], secretName: gitlab-registry-tls}]
  rules:
  - host: "app.c065.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: gitlab-registry, port: {number: 5000}}}}
---
# KubeRay: ray-project/kuberay ray-operator/config/samples/ray-cluster.separate-ingress.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: raycluster-ingress-head-ingress
  namespace: c066
  annotations:
    nginx.ingress.kubernetes.io/rewrite-target: "/$1"
spec:
  rules:
  - http:
      paths:
      - {path: /raycluster-ingress/(.*), pathType: Exact, backend: {service: {name: raycluster-ingress-head-svc, port: {number: 8265}}}}
---
# Linkerd: linkerd/website linkerd.io/content/2-edge/tasks/exposing-dashboard.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web-ingress
  namespace: c067
  annotations:
    nginx.ingress.kubernetes.io/upstream-vhost: "$service_name.$namespace.svc.cluster.local:8084"
    nginx.ingress.kubernetes.io/configuration-snippet: "proxy_set_header Origin \"\";\nproxy_hide_header l5d-remote-ip;\nproxy_hide_header l5d-server-id;\n"
    nginx.ingress.kubernetes.io/auth-type: "basic"
    nginx.ingress.kubernetes.io/auth-secret: "web-ingress-auth"
    nginx.ingress.kubernetes.io/auth-realm: "Authentication Required"
spec:
  rules:
  - host: "app.c067.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 8084}}}}
---
# Linkerd: linkerd/website linkerd.io/content/2-edge/tasks/exposing-dashboard.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  namespace: c068
  annotations:
    nginx.ingress.kubernetes.io/upstream-vhost: "$service_name.$namespace.svc.cluster.local:8084"
    nginx.ingress.kubernetes.io/configuration-snippet: "proxy_set_header Origin \"\";\nproxy_hide_header l5d-remote-ip;\nproxy_hide_header l5d-server-id;\n"
    nginx.ingress.kubernetes.io/auth-signin: "https://$host/oauth2/start?rd=$escaped_request_uri"
    nginx.ingress.kubernetes.io/auth-url: "https://$host/oauth2/auth"
spec:
  rules:
  - host: "app.c068.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 8084}}}}
---
# DigitalOcean: digitalocean/Kubernetes-Starter-Kit-Developers 03-setup-ingress-controller/assets/manifests/nginx/echo_host.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: ingress-echo, namespace: c069}
spec:
  rules:
  - host: "app.c069.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: echo, port: {number: 80}}}}
---
# Istio docs: istio/istio.io content/en/docs/examples/microservices-istio/setup-kubernetes-cluster/index.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: istio-system, namespace: c070}
spec:
  rules:
  - host: "grafana.c070.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: grafana, port: {number: 3000}}}}
  - host: "tracing.c070.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: tracing, port: {number: 9411}}}}
  - host: "prometheus.c070.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: prometheus, port: {number: 9090}}}}
  - host: "kiali.c070.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: kiali, port: {number: 20001}}}}
---
# Kibana: elastic/helm-charts kibana/templates/ingress.yaml + values.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: kibana, namespace: c071}
spec:
  rules:
  - host: "app.c071.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: kibana, port: {name: http}}}}
---
# Prometheus community charts: prometheus-community/helm-charts charts/alertmanager/templates/ingress.yaml + values.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: alertmanager, namespace: c072}
spec:
  rules:
  - host: "app.c072.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: alertmanager, port: {number: 9093}}}}
---
# Kubespray: kubernetes-sigs/kubespray docs/advanced/cert_manager.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: prometheus-k8s, namespace: c073}
spec:
  tls: [{hosts: [app.c073.test], secretName: prometheus-dashboard-certs}]
  rules:
  - host: "app.c073.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: prometheus-k8s, port: {name: web}}}}
---
# vCluster: loft-sh/vcluster docs/pages/using-vclusters/access.mdx
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: vcluster-ingress
  namespace: c074
  annotations:
    nginx.ingress.kubernetes.io/backend-protocol: "HTTPS"
    nginx.ingress.kubernetes.io/ssl-passthrough: "true"
    nginx.ingress.kubernetes.io/ssl-redirect: "true"
spec:
  rules:
  - host: "app.c074.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: my-vcluster, port: {number: 443}}}}
---
# vCluster: loft-sh/vcluster docs/pages/using-vclusters/access.mdx
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: vcluster-ingress
  namespace: c075
  annotations:
    nginx.ingress.kubernetes.io/backend-protocol: "HTTPS"
    nginx.ingress.kubernetes.io/ssl-redirect: "true"
spec:
  tls: [{hosts: [app.c075.test]}]
  rules:
  - host: "app.c075.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: my-vcluster, port: {number: 443}}}}
---
# TiDB Operator: pingcap/docs-tidb-operator en/access-dashboard.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: access-dashboard, namespace: c076}
spec:
  rules:
  - host: "app.c076.test"
    http:
      paths:
      - {path: /dashboard, pathType: ImplementationSpecific, backend: {service: {name: basic-discovery, port: {number: 10261}}}}
---
# TiDB Operator: pingcap/docs-tidb-operator en/access-dashboard.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: access-dashboard, namespace: c077}
spec:
  tls: [{hosts: [app.c077.test], secretName: testsecret-tls}]
  rules:
  - host: "app.c077.test"
    http:
      paths:
      - {path: /dashboard, pathType: ImplementationSpecific, backend: {service: {name: basic-discovery, port: {number: 10261}}}}
---
# Open Policy Agent: open-policy-agent/opa docs/content/kubernetes-tutorial.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: ingress-ok, namespace: c078}
spec:
  rules:
  - host: "app.c078.test"
    http:
      paths:
      - {pathType: ImplementationSpecific, backend: {service: {name: nginx, port: {number: 80}}}}
---
# SPIRE: spiffe/spire-tutorials k8s/oidc-vault/k8s/ingress.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: spire-ingress, namespace: c079}
spec:
  tls: [{hosts: [app.c079.test], secretName: oidc-secret}]
  rules:
  - host: "app.c079.test"
    http:
      paths:
      - {path: /.well-known/openid-configuration, pathType: ImplementationSpecific, backend: {service: {name: spire-oidc, port: {number: 443}}}}
---
# OpenFaaS: openfaas/faas-netes chart/openfaas/templates/ingress.yaml + values.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: openfaas-ingress, namespace: c080}
spec:
  rules:
  - host: "app.c080.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: gateway, port: {number: 8080}}}}
---
# Atlantis: runatlantis/helm-charts charts/atlantis/templates/ingress.yaml + values.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: atlantis, namespace: c081}
spec:
  rules:
  - host: "app.c081.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: atlantis, port: {number: 80}}}}
  - host: "app2.c081.test"
    http:
      paths:
      - {path: /lala, pathType: Prefix, backend: {service: {name: atlantis, port: {number: 80}}}}
---
# Kustomize: kubernetes-sigs/kustomize examples/jsonpatch.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: my-ingress, namespace: c082}
spec:
  rules:
  - host: "foo.c082.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: homepage, port: {number: 8888}}}}
      - {path: /api, pathType: ImplementationSpecific, backend: {service: {name: my-api, port: {number: 7701}}}}
      - {path: /test, pathType: ImplementationSpecific, backend: {service: {name: hello, port: {number: 7702}}}}
---
# ZITADEL: zitadel/zitadel-charts charts/zitadel/templates/ingress.yaml + values.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: zitadel
  namespace: c083
  annotations:
    nginx.ingress.kubernetes.io/backend-protocol: "GRPC"
spec:
  rules:
  - http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: zitadel, port: {number: 8080}}}}
---
# Kubecost: kubecost/docs install-and-configure/install/ingress-examples.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: kubecost-ingress-tls
  namespace: c084
  annotations:
    nginx.ingress.kubernetes.io/auth-type: "basic"
    nginx.ingress.kubernetes.io/auth-secret: "basic-auth"
    nginx.ingress.kubernetes.io/auth-realm: "Authentication Required - kubecost"
spec:
  tls: [{hosts: [app.c084.test], secretName: kubecost-tls}]
  rules:
  - host: "app.c084.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: kubecost-cost-analyzer, port: {number: 9090}}}}
---
# Kubecost: kubecost/docs install-and-configure/install/ingress-examples.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: kubecost-ingress
  namespace: c085
  annotations:
    nginx.ingress.kubernetes.io/enable-cors: "true"
    nginx.ingress.kubernetes.io/rewrite-target: "/$2"
    nginx.ingress.kubernetes.io/configuration-snippet: "rewrite ^(/kubecost)$ $1/ permanent;\n"
spec:
  rules:
  - host: "app.c085.test"
    http:
      paths:
      - {path: /kubecost(/|$)(.*), pathType: ImplementationSpecific, backend: {service: {name: kubecost-cost-analyzer, port: {number: 9090}}}}
---
# Flux: fluxcd/website content/en/flux/guides/webhook-receivers.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: webhook-receiver, namespace: c086}
spec:
  rules:
  - host: "app.c086.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: webhook-receiver, port: {number: 80}}}}
---
# eShopOnContainers: dotnet-architecture/eShopOnContainers deploy/k8s/nginx-ingress/local-dockerk8s/mvc-fix.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: eshop-webmvc-loopback
  namespace: c087
  annotations:
    nginx.ingress.kubernetes.io/ssl-redirect: "false"
spec:
  rules:
  - host: "app.c087.test"
    http:
      paths:
      - {path: /webmvc, pathType: Prefix, backend: {service: {name: webmvc, port: {number: 80}}}}
---
# eShopOnContainers: dotnet-architecture/eShopOnContainers deploy/k8s/nginx-ingress/local-dockerk8s/mvc-fix.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: eshop-identity-api-loopback
  namespace: c088
  annotations:
    nginx.ingress.kubernetes.io/ssl-redirect: "false"
spec:
  rules:
  - host: "app.c088.test"
    http:
      paths:
      - {path: /identity, pathType: Prefix, backend: {service: {name: identity, port: {number: 80}}}}
---
# Azure AKS docs: MicrosoftDocs/azure-aks-docs articles/aks/app-routing.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: store-front, namespace: c089}
spec:
  rules:
  - host: "app.c089.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: store-front, port: {number: 80}}}}
---
# Open WebUI: open-webui/open-webui kubernetes/manifest/base/webui-ingress.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: open-webui-ingress, namespace: c090}
spec:
  rules:
  - host: "app.c090.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: open-webui-service, port: {number: 8080}}}}
---
# Karakeep: karakeep-app/karakeep kubernetes/ingress_sample.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: karakeep-web-ingress, namespace: c091}
spec:
  rules:
  - host: "app.c091.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 3000}}}}
---
# Stirling PDF: Stirling-Tools/Stirling-PDF-chart charts/stirling-pdf/templates/ingress.yaml + values.yaml (the hosts given in comments)
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: stirling-pdf, namespace: c092}
spec:
  tls: [{hosts: [domain2.c092.test], secretName: stirling-pdf.domain2-tls}]
  rules:
  - host: "domain1.c092.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: stirling-pdf, port: {number: 8080}}}}
  - host: "domain2.c092.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: stirling-pdf, port: {number: 8080}}}}
---
# CNOE idpbuilder: cnoe-io/idpbuilder hack/gitea/ingress.yaml.tmpl
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: my-gitea-path
  namespace: c093
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "512m"
    nginx.ingress.kubernetes.io/use-regex: "true"
    nginx.ingress.kubernetes.io/rewrite-target: "/$2"
spec:
  rules:
  - host: "app.c093.test"
    http:
      paths:
      - {path: /gitea(/|$)(.*), pathType: ImplementationSpecific, backend: {service: {name: my-gitea-http, port: {number: 3000}}}}
  - host: "localhost.c093.test"
    http:
      paths:
      - {path: /gitea(/|$)(.*), pathType: ImplementationSpecific, backend: {service: {name: my-gitea-http, port: {number: 3000}}}}
---
# CNOE idpbuilder: cnoe-io/idpbuilder hack/gitea/ingress.yaml.tmpl
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: my-gitea-custom
  namespace: c094
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "512m"
spec:
  rules:
  - host: "app.c094.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: my-gitea-http, port: {number: 3000}}}}
---
# CNOE idpbuilder: cnoe-io/idpbuilder hack/gitea/ingress.yaml.tmpl
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: my-gitea
  namespace: c095
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "512m"
spec:
  rules:
  - host: "app.c095.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: my-gitea-http, port: {number: 3000}}}}
---
# cert-manager: cert-manager/website content/docs/usage/ingress.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: myingress, namespace: c096}
spec:
  tls: [{hosts: [app.c096.test], secretName: myingress-cert}]
  rules:
  - host: "app.c096.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: myservice, port: {number: 80}}}}
---
# DigitalOcean: digitalocean/Kubernetes-Starter-Kit-Developers 03-setup-ingress-controller/assets/manifests/nginx/wildcard-host.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: ingress-backend, namespace: c097}
spec:
  tls: [{hosts: ['*.c097.test'], secretName: starter-kit.online}]
  rules:
  - host: "echo.c097.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: echo, port: {number: 80}}}}
  - host: "quote.c097.test"
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: quote, port: {number: 80}}}}
---
# Linkerd: linkerd/website linkerd.io/content/2-edge/tasks/using-ingress.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: emojivoto-web-ingress
  namespace: c098
  annotations:
    nginx.ingress.kubernetes.io/service-upstream: "true"
spec:
  defaultBackend: {service: {name: web-svc, port: {number: 80}}}
---
# Tekton: tektoncd/triggers docs/exposing-eventlisteners.md
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: ingress-resource
  namespace: c099
  annotations:
    nginx.ingress.kubernetes.io/ssl-redirect: "false"
spec:
  rules:
  - http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: event-listener, port: {number: 8080}}}}
---
# Longhorn: longhorn/longhorn chart/templates/ingress.yaml + values.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: longhorn-ingress, namespace: c100}
spec:
  rules:
  - host: "app.c100.test"
    http:
      paths:
      - {path: /, pathType: ImplementationSpecific, backend: {service: {name: longhorn-frontend, port: {number: 80}}}}
