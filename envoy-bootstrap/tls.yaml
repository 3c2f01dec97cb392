# Mutual TLS to Chancery: the `transport_socket` of the cluster `chancery` in bootstrap.yaml.
name: envoy.transport_sockets.tls
typed_config:
  '@type': type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
  sni: chancery.example.com # Yours: the host in Chancery's xDS address.
  common_tls_context:
    alpn_protocols: [h2]
    tls_params: {tls_maximum_protocol_version: TLSv1_3}
    validation_context:
      trusted_ca: {filename: /etc/envoy/ca.crt}
      match_typed_subject_alt_names:
        - san_type: DNS
          matcher: {exact: chancery.example.com} # Yours: the same host.
    # The certificate must hold the URI spiffe://TRUST-DOMAIN/gateway/NAMESPACE/NAME.
    tls_certificates:
      - certificate_chain: {filename: /etc/envoy/tls.crt}
        private_key: {filename: /etc/envoy/tls.key}
