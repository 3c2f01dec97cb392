# An Envoy that takes all of its configuration from Chancery. `chancery bootstrap` prints this file with your values;
# to use it by hand, edit the lines marked "Yours".
node:
  id: envoy # Yours: the proxy's name in `chancery status`.
  cluster: default/gateway # Yours: the Gateway to serve, as namespace/name.
  client_features: [dev.chancery.opens_stderr] # Asks for the log of health checks, which needs admin.access_log.
admin:
  address:
    socket_address: {address: 127.0.0.1, port_value: 9901}
  ignore_global_conn_limit: true
  # This logs nothing. It opens standard error for the logs of endpoints' health, which could not open it by its path
  # where it is a socket, as under systemd.
  access_log:
    - name: opens_stderr
      filter: {runtime_filter: {runtime_key: chancery.log_admin, percent_sampled: {numerator: 0}}}
      typed_config: {'@type': type.googleapis.com/envoy.extensions.access_loggers.stream.v3.StderrAccessLog}
cluster_manager:
  # A worker then holds only the clusters that it has sent a request to.
  enable_deferred_cluster_creation: true
  outlier_detection: {event_log_path: /dev/stderr}
overload_manager:
  refresh_interval: 0.25s
  resource_monitors:
    - name: envoy.resource_monitors.global_downstream_max_connections
      typed_config:
        '@type': type.googleapis.com/envoy.extensions.resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig
        max_active_downstream_connections: 50000
dynamic_resources:
  ads_config:
    api_type: DELTA_GRPC # GRPC selects the state-of-the-world protocol.
    transport_api_version: V3
    set_node_on_first_message_only: true
    grpc_services:
      - envoy_grpc:
          cluster_name: chancery
          # Envoy's default lets the pause between attempts grow to 30 s.
          retry_policy:
            retry_back_off: {base_interval: 0.25s, max_interval: 3s}
  # Without a time-out, a proxy that has no configuration never reports itself ready.
  cds_config: {ads: {}, resource_api_version: V3, initial_fetch_timeout: 0s}
  lds_config: {ads: {}, resource_api_version: V3, initial_fetch_timeout: 0s}
static_resources:
  clusters:
    - name: chancery
      connect_timeout: 5s
      type: STRICT_DNS
      dns_lookup_family: ALL
      load_assignment:
        cluster_name: chancery
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 18000} # Yours: Chancery's xDS address.
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config:
            http2_protocol_options:
              connection_keepalive: {interval: 30s, timeout: 10s}
# A cluster is not ready until its names are looked up, and Envoy's default is four tries of 5 s and more.
typed_dns_resolver_config:
  name: envoy.network.dns_resolver.cares
  typed_config:
    '@type': type.googleapis.com/envoy.extensions.network.dns_resolver.cares.v3.CaresDnsResolverConfig
    query_timeout_seconds: 2
    query_tries: 2
# A cluster that gets no traffic then takes no memory for its statistics.
deferred_stat_options: {enable_deferred_creation_stats: true}
# Each cluster would have these all the same. They are about features that Chancery does not use, or about xDS itself.
stats_config:
  stats_matcher:
    exclusion_list:
      patterns:
        - safe_regex:
            regex: 'cluster\..*\.(lb_(subsets|zone|local|recalculate)_.*|circuit_breakers\.high\..*|assignment_.*|version(_text)?|update_(attempt|duration|empty|no_rebuild|time)|max_host_weight|total_match_count|init_fetch_timeout|warming_state)'
layered_runtime:
  layers:
    - name: chancery
      static_layer:
        # Envoy's default of 100 refuses a regular expression of about a hundred characters.
        re2.max_program_size.error_level: 10000
        re2.max_program_size.warn_level: 10000
        # Encrypts the cookies of `oidc` sessions with AES-GCM, and takes no others.
        envoy.reloadable_features.oauth2_use_gcm_encryption: true
        envoy.reloadable_features.oauth2_legacy_cbc_decrypt_compat: false
