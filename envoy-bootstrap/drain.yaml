# Drains the Envoy whose admin interface is /run/envoy/admin.sock, then exits. It is a proxy pod's preStop hook:
#
#   envoy --config-path drain.yaml --disable-hot-restart --concurrency 1
#
# The stock image holds no program but Envoy, and an HTTP hook would need a port that other pods can reach too. So a
# second Envoy does the job over Unix sockets, with a health check of its own listener as its clock.
admin:
  address: {pipe: {path: /run/envoy/drain-admin.sock}}
static_resources:
  listeners:
    - name: tick
      address: {pipe: {path: /run/envoy/drain-tick.sock}}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: tick
                route_config: {}
                http_filters:
                  - name: envoy.filters.http.lua
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
                      default_source_code:
                        inline_string: |
                          -- New connections keep coming until every node has seen the pod leave its Service.
                          local earliest_exit = os.time() + 5

                          local function call(handle, cluster, method, path)
                            local headers = {[":method"] = method, [":path"] = path, [":authority"] = "localhost"}
                            local answer, body = handle:httpCall(cluster, headers, "", 5000)
                            return answer[":status"] == "200" and (body or "")
                          end

                          local function idle(handle)
                            local stats = call(handle, "proxy", "GET", "/stats?filter=downstream_cx_active")
                            if not stats then return false end
                            for listener, open in stats:gmatch("listener%.(%S+)%.downstream_cx_active: (%d+)") do
                              local internal = listener:find("^admin") or listener:find("^probes")
                              if open ~= "0" and not internal then return false end
                            end
                            return true
                          end

                          function envoy_on_request(handle)
                            call(handle, "proxy", "POST", "/healthcheck/fail")
                            if os.time() > earliest_exit and idle(handle) then
                              call(handle, "self", "POST", "/quitquitquit")
                            end
                            handle:respond({[":status"] = "200"}, "")
                          end
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: proxy
      load_assignment:
        cluster_name: proxy
        endpoints: [{lb_endpoints: [{endpoint: {address: {pipe: {path: /run/envoy/admin.sock}}}}]}]
    - name: self
      load_assignment:
        cluster_name: self
        endpoints: [{lb_endpoints: [{endpoint: {address: {pipe: {path: /run/envoy/drain-admin.sock}}}}]}]
    - name: clock
      load_assignment:
        cluster_name: clock
        endpoints: [{lb_endpoints: [{endpoint: {address: {pipe: {path: /run/envoy/drain-tick.sock}}}}]}]
      health_checks:
        - http_health_check: {path: /}
          interval: 0.25s
          no_traffic_interval: 0.25s
          timeout: 15s
          healthy_threshold: 1
          unhealthy_threshold: 1
