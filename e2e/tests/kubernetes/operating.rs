//! `chancery status` and `chancery wait`, which reach the replicas through the API server.

use e2e::run;

use crate::app::{GATEWAY, ROUTE};
use crate::harness::shared;

#[tokio::test]
async fn a_change_is_live_when_wait_returns() {
    let namespace = shared("waiting").await;
    let client = namespace.serve_echo(GATEWAY).await;
    namespace.apply(&ROUTE.replace("rules: [{", "rules: [{matches: [{path: {value: /new}}], ")).await;
    run(&["wait", "httproute/echo", "-n", &namespace.name, "--kubernetes"]).await.success();
    client.get("/").await.assert_status(404);

    let table = run(&["status", "--kubernetes", "--gateway", "waiting/web"]).await.success();
    assert!(table.lines().any(|row| row.starts_with("web-chancery-") && row.contains("waiting/web")), "{table}");
    let elsewhere = run(&["status", "--kubernetes", "--controller-namespace", &namespace.name]).await;
    assert!(elsewhere.stderr.contains("no replica is ready"), "{elsewhere:?}");
}
