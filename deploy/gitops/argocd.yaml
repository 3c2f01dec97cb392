# Tells Argo CD whether objects of Chancery's kinds are healthy. Merge it into the ConfigMap argocd-cm:
#
#   kubectl patch --namespace argocd configmap argocd-cm --patch-file deploy/gitops/argocd.yaml
#
# If that ConfigMap already has `resource.customizations`, add the entry below to it by hand.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
  labels: {app.kubernetes.io/part-of: argocd}
data:
  resource.customizations: |
    chancery.dev/*:
      health.lua: |
        local status, conditions = obj.status or {}, {}
        for _, holder in ipairs(status.ancestors or {status}) do
          for _, condition in ipairs(holder.conditions or {}) do
            table.insert(conditions, condition)
          end
        end
        -- These get no status while no route uses them.
        local may_be_unused = obj.kind == "GatewayParameters" or obj.kind == "BackendPolicy"
          or (obj.kind == "AuthPolicy" and obj.spec.targetRefs == nil)
        local pending = {status = "Progressing", message = "Waiting for Chancery"}
        if #conditions == 0 and not may_be_unused then
          return pending
        end
        local must_hold = {Accepted = true, ResolvedRefs = true, Programmed = true}
        for _, condition in ipairs(conditions) do
          if condition.observedGeneration ~= obj.metadata.generation then
            return pending
          end
          if (must_hold[condition.type] and condition.status == "False")
            or condition.type == "PartiallyInvalid" or condition.reason == "TakenBack" then
            return {status = "Degraded", message = condition.message}
          end
        end
        return {status = "Healthy"}
