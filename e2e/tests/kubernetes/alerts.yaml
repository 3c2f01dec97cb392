# For `promtool test rules`: each of the chart's alerts fires on its fault, and none on a passing hiccup.
# monitoring.rs runs it, and also shows that the pods export these series.
rule_files: [../../../deploy/helm/chancery/monitoring/alerts.yaml]
tests:
  - name: everything is wrong for an hour
    interval: 1m
    input_series:
      - {series: 'up{job="chancery", pod="a"}', values: 0x70}
      - {series: 'chancery_source_errors_total{pod="a"}', values: 0+1x70}
      - {series: 'chancery_xds_rejections_total{pod="a", type="listener"}', values: 0x60 1x10}
      - {series: 'chancery_invalid_objects{pod="a", kind="HTTPRoute"}', values: 2x70}
      - {series: 'chancery_auth_policies_without_target{pod="a"}', values: 0x60 1x10}
      - {series: 'chancery_rollout_held_objects{pod="a", gateway="shop/web"}', values: 1x70}
      - {series: 'chancery_certificate_expiry_timestamp_seconds{pod="a", gateway="shop/web"}', values: 86400x70}
      - {series: 'envoy_control_plane_connected_state{job="chancery-proxy"}', values: 0x70}
      - {series: 'envoy_cluster_upstream_rq_xx{job="chancery-proxy", envoy_response_code_class="2"}', values: 0+90x70}
      - {series: 'envoy_cluster_upstream_rq_xx{job="chancery-proxy", envoy_response_code_class="5"}', values: 0+10x70}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="ChanceryDown"}', value: 1}
          - {labels: '{alertname="ChanceryCannotReadCluster"}', value: 1}
          - {labels: '{alertname="ChanceryConfigurationRejected"}', value: 1}
          - {labels: '{alertname="ChanceryInvalidObjects"}', value: 1}
          - {labels: '{alertname="ChanceryAuthPolicyWithoutTarget"}', value: 1}
          - {labels: '{alertname="ChanceryChangeHeld"}', value: 1}
          - {labels: '{alertname="ChanceryCertificateExpiring"}', value: 1}
          - {labels: '{alertname="ChanceryProxyDisconnected"}', value: 1}
          - {labels: '{alertname="ChanceryBackendFailing"}', value: 1}
  - name: one replica is down, and the other faults are brief or small
    interval: 1m
    input_series:
      - {series: 'up{job="chancery", pod="a"}', values: 0x70}
      - {series: 'up{job="chancery", pod="b"}', values: 1x70}
      - {series: 'chancery_source_errors_total{pod="b"}', values: 0x30 5x40}
      - {series: 'chancery_xds_rejections_total{pod="b", type="listener"}', values: 0x70}
      - {series: 'chancery_invalid_objects{pod="b", kind="HTTPRoute"}', values: 0x30 1x10 0x30}
      - {series: 'chancery_auth_policies_without_target{pod="b"}', values: 0x30 1 0x40}
      - {series: 'chancery_rollout_held_objects{pod="b", gateway="shop/web"}', values: 0x30 1 1 0x40}
      - {series: 'chancery_certificate_expiry_timestamp_seconds{pod="b", gateway="shop/web"}', values: 2592000x70}
      - {series: 'envoy_control_plane_connected_state{job="chancery-proxy"}', values: 1x30 0 0 1x40}
      - {series: 'envoy_cluster_upstream_rq_xx{job="chancery-proxy", envoy_response_code_class="2"}', values: 0+99x70}
      - {series: 'envoy_cluster_upstream_rq_xx{job="chancery-proxy", envoy_response_code_class="5"}', values: 0+1x70}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[65m])
        eval_time: 65m
        exp_samples: []
