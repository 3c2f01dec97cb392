# The file that token.yaml names. Envoy reads a rotated token again only if it learns of it through such a file.
resources:
  - '@type': type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret
    name: token
    generic_secret:
      secret: {filename: /var/run/secrets/chancery/token}
