//! What Argo CD and Flux make of our kinds' status, with the files in `deploy/gitops`.

use e2e::manifest::{object, policy, yaml};
use kube_cel::cel::{Context, Program};
use serde_json::{Value, json};

use crate::app::{GATEWAY, ROUTE};
use crate::harness::{items, repository, run, shared};

#[tokio::test]
async fn argo_cd_and_flux_tell_a_healthy_object_from_a_broken_and_an_unseen_one() {
    let namespace = shared("gitops").await;
    let cases = [
        ("trafficpolicy/good", policy("TrafficPolicy", "gitops/good", "HTTPRoute/echo", "hsts: {}"), "Healthy"),
        ("trafficpolicy/lost", policy("TrafficPolicy", "gitops/lost", "HTTPRoute/absent", "hsts: {}"), "Degraded"),
        (
            "authpolicy/keys",
            policy("AuthPolicy", "gitops/keys", "HTTPRoute/echo", "apiKey: {secretRefs: [{name: absent}]}"),
            "Degraded",
        ),
        ("rolloutpolicy/web", policy("RolloutPolicy", "gitops/web", "Gateway/web", "maxErrorIncrease: 2"), "Healthy"),
        ("backend/own", object("Backend", "gitops/own", "endpoints: [{address: 192.0.2.1, port: 80}]"), "Degraded"),
    ];
    let manifests: Vec<&str> = [GATEWAY, ROUTE].into_iter().chain(cases.iter().map(|(_, own, _)| &**own)).collect();
    namespace.apply(&manifests.join("\n---\n")).await;
    for (name, _, expected) in cases {
        let mut own = namespace.wait(name, |own| own["status"].is_object()).await;
        assert_eq!((&*in_argo_cd(&own).await, in_flux(&own)), (expected, expected), "{own:#}");
        own["metadata"]["generation"] = json!(2);
        assert_eq!((&*in_argo_cd(&own).await, in_flux(&own)), ("Progressing", "Progressing"), "{own:#}");
    }
}

async fn in_argo_cd(object: &Value) -> String {
    let (file, settings) = (tempfile::NamedTempFile::new().unwrap(), repository("deploy/gitops/argocd.yaml"));
    std::fs::write(&file, object.to_string()).unwrap();
    let [file, settings] = [file.path(), &settings].map(|path| path.to_str().unwrap());
    let arguments = ["admin", "settings", "resource-overrides", "health", file, "--argocd-cm-path", settings];
    let said = run(repository(".tools/argocd/bin/argocd"), &arguments, "").await.unwrap();
    said.lines().find_map(|line| line.strip_prefix("STATUS: ")).expect(&said).into()
}

/// Flux has no command for it, so this evaluates the expressions in its order.
fn in_flux(object: &Value) -> &'static str {
    let mut checks: serde_yaml::Value =
        serde_yaml::from_str(&std::fs::read_to_string(repository("deploy/gitops/flux.yaml")).unwrap()).unwrap();
    checks.apply_merge().unwrap();
    let checks = yaml(&serde_yaml::to_string(&checks).unwrap());
    let check = items(&checks["healthCheckExprs"]).iter().find(|own| own["kind"] == object["kind"]).unwrap();
    let mut context = Context::default();
    ["metadata", "status"].into_iter().for_each(|field| context.add_variable(field, &object[field]).unwrap());
    let holds = |field: &str| {
        Program::compile(check[field].as_str().unwrap()).unwrap().execute(&context).unwrap() == true.into()
    };
    [("failed", "Degraded"), ("current", "Healthy")]
        .into_iter()
        .find(|(own, _)| holds(own))
        .map_or("Progressing", |own| own.1)
}
