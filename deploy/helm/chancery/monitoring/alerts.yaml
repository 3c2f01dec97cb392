# A Prometheus rule file. It expects the job `chancery` for the controller, and `chancery-proxy` with the labels
# `namespace` and `gateway` for the proxies, as the chart's PodMonitors give them.
groups:
  - name: chancery
    rules:
      - alert: ChanceryDown
        expr: absent(up{job="chancery"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Chancery is up
          description: Proxies keep their last configuration and endpoints, and new proxies cannot start.
      - alert: ChanceryCannotReadCluster
        expr: sum by (pod) (increase(chancery_source_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} keeps failing to watch the cluster"
          description: It may serve an old configuration. Its log has the API server's answer.
      - alert: ChanceryConfigurationRejected
        expr: sum by (type) (increase(chancery_xds_rejections_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A proxy rejected a {{ $labels.type }}"
          description: It keeps the last good form, or closes what a stricter edit would guard. `chancery status` gives Envoy's reason.
      - alert: ChanceryInvalidObjects
        expr: max by (kind) (chancery_invalid_objects) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} objects of the kind {{ $labels.kind }} have an error"
          description: Each one's status says why.
      - alert: ChanceryAuthPolicyWithoutTarget
        expr: max(chancery_auth_policies_without_target) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} AuthPolicies name a target that does not exist"
          description: A route that was renamed is open. The status of each policy, and a Warning event, name the target.
      - alert: ChanceryChangeHeld
        expr: max by (gateway) (chancery_rollout_held_objects) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The Gateway {{ $labels.gateway }} serves {{ $value }} objects as they were before a change"
          description: The change was taken back or undone. `chancery rollout status` says why. Mend it or revert it.
      - alert: ChanceryCertificateExpiring
        expr: min by (gateway) (chancery_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A certificate of the Gateway {{ $labels.gateway }} has less than a week left"
      - alert: ChanceryProxyDisconnected
        expr: envoy_control_plane_connected_state{job="chancery-proxy"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The proxy {{ $labels.namespace }}/{{ $labels.pod }} is not connected to Chancery"
          description: It serves an old configuration, with old endpoints.
      - alert: ChanceryBackendFailing
        expr: |
          sum by (namespace, gateway, envoy_cluster_name)
            (rate(envoy_cluster_upstream_rq_xx{job="chancery-proxy", envoy_response_code_class="5"}[5m]))
          / sum by (namespace, gateway, envoy_cluster_name) (rate(envoy_cluster_upstream_rq_xx{job="chancery-proxy"}[5m]))
          > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.envoy_cluster_name }} fails {{ $value | humanizePercentage }} of its requests"
