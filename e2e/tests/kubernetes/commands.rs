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
