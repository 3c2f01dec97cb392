# A bearer token on every xDS stream: the `http_filters` of the HttpProtocolOptions in bootstrap.yaml.
- name: envoy.filters.http.credential_injector
  typed_config:
    '@type': type.googleapis.com/envoy.extensions.filters.http.credential_injector.v3.CredentialInjector
    overwrite: true
    credential:
      name: envoy.http.injected_credentials.generic
      typed_config:
        '@type': type.googleapis.com/envoy.extensions.http.injected_credentials.generic.v3.Generic
        header_value_prefix: 'Bearer '
        credential:
          name: token
          sds_config:
            path_config_source: {path: /etc/envoy/token-secret.yaml}
- name: envoy.filters.http.upstream_codec
  typed_config:
    '@type': type.googleapis.com/envoy.extensions.filters.http.upstream_codec.v3.UpstreamCodec
