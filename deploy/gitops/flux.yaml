# Tells Flux whether objects of Chancery's kinds are healthy. Add it to the `spec` of a Kustomization that has `wait: true`.
# A BackendPolicy, and an AuthPolicy without targets, get no status while no route uses them, and so never become healthy.
healthCheckExprs:
  - &policy
    apiVersion: chancery.dev/v1alpha1
    kind: AuthPolicy
    failed: >-
      status.ancestors.exists(a, a.conditions.exists(c, c.observedGeneration == metadata.generation &&
      (c.type in ['Accepted', 'ResolvedRefs', 'Programmed'] && c.status == 'False' || c.type == 'PartiallyInvalid' || c.reason == 'TakenBack')))
    current: status.ancestors.all(a, a.conditions.all(c, c.observedGeneration == metadata.generation))
  - {<<: *policy, kind: BackendPolicy}
  - {<<: *policy, kind: ExtensionPolicy}
  - {<<: *policy, kind: ListenerPolicy}
  - {<<: *policy, kind: TrafficPolicy}
  - &plain
    apiVersion: chancery.dev/v1alpha1
    kind: Backend
    failed: >-
      status.conditions.exists(c, c.observedGeneration == metadata.generation &&
      (c.type in ['Accepted', 'ResolvedRefs', 'Programmed'] && c.status == 'False' || c.type == 'PartiallyInvalid' || c.reason == 'TakenBack'))
    current: status.conditions.all(c, c.observedGeneration == metadata.generation)
  - {<<: *plain, kind: RolloutPolicy}
