//! `status`, `wait` and `explain`, which reach the replicas through the kubeconfig.

use e2e::Output;

use crate::app::{GATEWAY, ROUTE};
use crate::harness::shared;

async fn chancery(arguments: &str) -> Output {
    e2e::run(&arguments.split(' ').chain(["--kubernetes"]).collect::<Vec<_>>()).await
}

#[tokio::test]
async fn an_edit_is_live_when_wait_returns_and_status_and_explain_show_it() {
    let namespace = shared("commands").await;
    let client = namespace.serve_echo(GATEWAY).await;
    for prefix in ["/one", "/two"] {
        namespace
            .apply(
                &ROUTE.replace("[{backendRefs", &format!("[{{matches: [{{path: {{value: {prefix}}}}}], backendRefs")),
            )
            .await;
        let said = chancery("wait httproute/echo -n commands").await.success();
        assert!(said.starts_with("HTTPRoute commands/echo is live on "), "{said}");
        client.get(prefix).await.assert_status(200);
        client.get("/").await.assert_status(404);
    }

    let table = chancery("status --gateway commands/web").await.success();
    assert!(table.contains("commands/web") && table.contains("synced"), "{table}");
    let explanation = chancery("explain --gateway commands/web http://example.com/two").await.success();
    assert!(explanation.contains("forwarded to Service commands/echo:80"), "{explanation}");

    let elsewhere = chancery("status --controller-namespace commands").await;
    assert!(elsewhere.code == Some(1) && elsewhere.stderr.contains("no replica is ready"), "{elsewhere:?}");
}

#[tokio::test]
async fn wait_fails_for_a_change_that_is_taken_back_and_commands_reach_the_leader() {
    let namespace = shared("rollouts").await;
    // A route that comes under the policy before its backend is ready fails its requests, and is rightly taken back.
    let client = namespace.serve_echo(GATEWAY).await;
    namespace
        .apply(&e2e::manifest::policy(
            "RolloutPolicy",
            "rollouts/web",
            "Gateway/web",
            "steps: [{proxies: 1, hold: 5s}]",
        ))
        .await;
    namespace.until_condition("rolloutpolicy/web", "Accepted", "True").await;
    let wait = async || chancery("wait httproute/echo -n rollouts").await;
    wait().await.success();
    let load = e2e::Load::spread(client.get("/"));
    namespace.apply(&ROUTE.replace("[{backendRefs", "[{matches: [{path: {value: /misspelt}}], backendRefs")).await;
    let refused = wait().await;
    assert!(refused.code == Some(1) && refused.stderr.contains("taken back"), "{refused:?}");
    load.stop().await;
    client.get("/").until_status(200).await;

    chancery("rollout promote --gateway rollouts/web").await.success();
    wait().await.success();
    client.get("/").await.assert_status(404);
    chancery("rollout undo --gateway rollouts/web").await.success();
    client.get("/").until_status(200).await;
    assert!(chancery("rollout history --gateway rollouts/web").await.success().contains("undone"));
}
