//! The guides' commands that need a cluster, run as written in the namespace of the kubeconfig's context.

use std::os::unix::fs::symlink;
use std::{env, fs};

use e2e::grpc::GREETER_DESCRIPTORS;
use e2e::guide::{blocks, commands, opening_manifest, page, section};
use e2e::jwt::{Key, jwks};
use e2e::manifest::policy;
use e2e::{Client, Output, Site, chancery_bin};
use serde_json::Value;
use tokio::process::Command;

use crate::app::{ECHO, until_status};
use crate::harness::{condition, exclusive, shared};

/// It is alone, since `status` fails while any proxy of the cluster rejects something.
#[tokio::test]
async fn a_first_gateway_serves_is_guarded_and_rolls_an_edit_out() {
    let (namespace, site) = (exclusive("guides").await, terminal("guides").await);
    namespace.apply(&ECHO.replacen("name: echo", "name: shop", 1)).await;
    namespace.kubectl("rollout status deployment/echo").await;

    let guide = page("docs/kubernetes.md");
    let manifest = opening_manifest(&guide);
    site.write("web.yaml", &manifest);
    let printed = follow(&site, &commands(section(&guide, "A first Gateway"))).await;
    for line in [r#""pod": "echo-"#, "2 objects are live on", "synced", "forwarded to Service guides/shop:80"] {
        assert!(printed.contains(line), "{line} is not in: {printed}");
    }
    let client = Client::new((namespace.programmed("web").await, 80).into());

    let guide = page("docs/authentication.md");
    let (_, make_users) = blocks(&guide).into_iter().find(|(_, text)| text.starts_with("htpasswd")).unwrap();
    follow(&site, &[format!("printf 'open\\nopen\\n' | setsid {make_users}")]).await;
    namespace.apply(&policy("AuthPolicy", "guides/users", "HTTPRoute/shop", "basic: {secretRef: {name: users}}")).await;
    until_status(&client, "/", 401).await;
    let get = |path| client.get(path).header("authorization", "Basic YWRhOm9wZW4=");
    get("/").until_status(200).await;

    let guide = page("docs/rollouts.md");
    namespace.apply(&opening_manifest(&guide).replace("30s", "1s").replace("1m", "1s")).await;
    namespace.until_condition("rolloutpolicy/web", "Accepted", "True").await;
    let (_, route) = manifest.split_once("---").unwrap();
    site.write("route.yaml", route.replace("[{backendRefs", "[{matches: [{path: {value: /moved}}], backendRefs"));
    follow(&site, &commands(&guide)).await;
    get("/moved").await.assert_status(200);
    get("/").await.assert_status(404);
}

#[tokio::test]
async fn kubectl_writes_what_the_other_guides_need() {
    let (namespace, site) = (shared("recipes").await, terminal("recipes").await);
    let beginning = |guide: &str, words: &[&str]| {
        let mut own = commands(&page(guide));
        own.retain(|command| words.iter().any(|own| command.starts_with(own)));
        own
    };

    let certificate = site.ca.issue(&["grpc.example.com"]);
    fs::create_dir(site.path("gateway")).unwrap();
    site.write("gateway/grpc.yaml", page("examples/grpc-gateway.yaml"));
    site.write("tls.crt", &certificate.pem);
    site.write("tls.key", &certificate.key_pem);
    site.write("jwks.json", jwks([&Key::es256()]));
    let printed = follow(&site, &beginning("docs/grpc-gateway.md", &["kubectl ", "chancery check"])).await;
    assert!(printed.contains("0 errors, 0 warnings"), "{printed}");

    site.write("shop.binpb", GREETER_DESCRIPTORS);
    follow(&site, &beginning("docs/traffic.md", &["kubectl create configmap"])).await;
    let guide = page("docs/traffic.md");
    namespace.apply(blocks(section(&guide, "REST and Connect clients of gRPC"))[1].1).await;
    let is_resolved = |own: &Value| condition(own, &own["status"]["ancestors"][0], "ResolvedRefs")["status"] == "True";
    namespace.wait("trafficpolicy/rest", is_resolved).await;
}

/// A folder with `chancery`, and a kubeconfig whose context is in this namespace.
pub async fn terminal(namespace: &str) -> Site {
    let site = Site::new();
    fs::copy(env::var("KUBECONFIG").unwrap(), site.path("kubeconfig")).unwrap();
    symlink(chancery_bin(), site.path("chancery")).unwrap();
    follow(&site, &[format!("kubectl config set-context --current --namespace {namespace}")]).await;
    site
}

pub async fn follow(site: &Site, commands: &[String]) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-ec", &commands.join("\n")]).current_dir(site.path(""));
    shell.env("PATH", format!("{}:{}", site.path("").display(), env::var("PATH").unwrap()));
    Output::of(shell.env("KUBECONFIG", site.path("kubeconfig")).env("no_proxy", "*")).await.success()
}
