//! A marker in every kind of secret shows in no log, error, debug route or output, plain or in base64.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use e2e::{Chancery, Client, Site, ingress, manifest::*, run};
use serde_json::json;

use crate::{assert_holds, objects};

const MARKER: &str = "Marker7Marker7Marker7Marker7Marker7Marker7";

#[track_caller]
fn assert_silent(text: &str, secrets: &[&str]) {
    for secret in secrets {
        // Base64 spells a text in one of three ways, by where in the input it starts.
        let encoded = (0..3).map(|skip| BASE64_STANDARD.encode(&secret[skip..skip + 18]));
        for form in encoded.chain([secret[..18].to_owned()]) {
            assert!(!text.contains(&form), "{form} shows in:\n{text}");
        }
    }
}

/// All that the server and the commands say about a site's manifests, and about a change to them from `before`.
async fn everything(site: &Site, chancery: &Chancery, before: &str) -> String {
    let mut said = objects(chancery).await.to_string();
    let routes = ["snapshots", "snapshots/default/web", "nodes", "objects/secret/default/keys"];
    for route in routes.into_iter().chain(["history", "graph", "resources?search=default"]) {
        said += &chancery.get(&format!("/debug/{route}")).await.to_string();
    }
    said += &Client::new(chancery.metrics).get("/metrics").await.text();

    let paths = [site.manifests(), site.write("before.yaml", before), site.write("empty.yaml", "")];
    let ([files, before, empty], server) = (paths.each_ref().map(|path| path.display()), chancery.debug);
    let mut calls = vec![
        format!("check {files}"),
        format!("translate {files}"),
        format!("translate {files} --static"),
        format!("convert {files}"),
        format!("diff {empty} {files}"),
        format!("diff {before} {files}"),
        format!("status --server={server}"),
        format!("wait authpolicy/twins --timeout=1s --server={server}"),
    ];
    for path in ["key", "twins", "inline"] {
        let explain = format!("explain https://shop.test:8443/{path}");
        calls.extend([format!("{explain} -f {files}"), format!("{explain} --server={server}")]);
    }
    for call in calls.iter().flat_map(|call| [call.clone(), format!("{call} -o=json")]) {
        let output = run(&call.split(' ').collect::<Vec<_>>()).await;
        assert_ne!(output.code, Some(2), "{call}: {}", output.stderr);
        said += &(output.stdout + &output.stderr);
    }
    said + &chancery.process.stderr()
}

fn protected(name: &str, spec: &str) -> [String; 2] {
    [route(name, &format!("/{name}"), "blue"), policy("AuthPolicy", name, &format!("HTTPRoute/{name}"), spec)]
}

#[tokio::test]
async fn secrets_that_are_served_or_unusable_do_not_show() {
    let site = Site::new();
    let certificate = site.ca.issue(&["shop.test"]);
    let private_key = certificate.key_pem.lines().nth(2).unwrap();
    let jwks =
        json!({"keys": [{"kty": "oct", "alg": "HS256", "k": BASE64_URL_SAFE_NO_PAD.encode(MARKER)}]}).to_string();
    let jwt = |jwks| format!("jwt: {{providers: [{{name: idp, jwks: {jwks}}}]}}");
    let https = |name, port| {
        format!("{{name: {name}, protocol: HTTPS, port: {port}, tls: {{certificateRefs: [{{name: {name}}}]}}}}")
    };
    let annotated = json!({
        "metadata": {"name": "keys", "annotations": {"kubectl.kubernetes.io/last-applied-configuration": MARKER}},
        "data": {"ada": BASE64_STANDARD.encode(MARKER)},
    });
    let base = [
        gateway_with(&format!("[{}, {}]", https("good", 8443), https("bad", 8444))),
        crate::backend("blue", 9001),
        ingress("shop", "", &["shop.test/ Prefix shop"], "tls: [{secretName: good}]"),
        tls_secret("good", &certificate),
        secret("bad", &[("tls.crt", &certificate.key_pem), ("tls.key", &format!("-----BEGIN {MARKER}\n{MARKER}"))]),
        document("Secret", "keys", annotated),
        secret("twins", &[("ada", MARKER), ("bob", MARKER), ("eve", &format!("{MARKER}\n\0{MARKER}"))]),
        secret(
            "jwks",
            &[
                ("jwks.json", &jwks),
                ("text", &format!("\"{MARKER}\"")),
                ("type", &format!(r#"{{"keys": "{MARKER}"}}"#)),
            ],
        ),
    ];
    let policies = [
        protected("key", "apiKey: {secretRefs: [{name: keys}]}"),
        protected("twins", "apiKey: {secretRefs: [{name: twins}]}"),
        protected("shared", &jwt(json!({"secretRef": {"name": "jwks"}}))),
        protected("text", &jwt(json!({"secretRef": {"name": "jwks", "key": "text"}}))),
        protected("type", &jwt(json!({"secretRef": {"name": "jwks", "key": "type"}}))),
        protected("inline", &jwt(json!({"inline": jwks}))),
        protected("cut", &jwt(json!({"inline": jwks[..jwks.len() - 3]}))),
    ];
    let chancery = site.chancery().flags(&["--log-level=trace"]).start().await;
    site.apply("all", base.iter().chain(policies.iter().flatten()));
    let _proxy = site.envoy(&chancery, GATEWAY).start().await;
    let encoded = BASE64_STANDARD.encode(MARKER);
    let before =
        std::fs::read_to_string(site.path("manifests/all.yaml")).unwrap().replace(&encoded, &encoded.repeat(2));
    let said = everything(&site, &chancery, &before).await;
    for part in ["[redacted]", "Added\n", "Changed\n", "synced", "explanations"] {
        assert_holds(&said, part);
    }
    assert_silent(&said, &[MARKER, private_key]);

    let shown = site.run("translate", &["--show-secrets", "-o=json"]).await.stdout;
    for secret in [MARKER, private_key, &BASE64_URL_SAFE_NO_PAD.encode(MARKER)] {
        assert_holds(&shown, secret);
    }
}

#[tokio::test]
async fn secrets_in_refused_files_do_not_show() {
    let site = Site::new();
    site.apply("base", [gateway()]);
    let chancery = site.chancery().flags(&["--log-level=trace"]).start().await;
    let head = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n";
    let bodies = [
        "data: {key: $!}",
        "data: $",
        "data: [$]",
        "stringData: {key: [$]}",
        "stringData: {key: \"$}",
        "stringData: {key: \"$\\q\"}",
        "stringData:\n  key: *$",
        "stringData:\n  key: !!int $",
        "stringData:\n  key: !!binary $!",
        "stringData:\n  key: $: $",
        "stringData:\n  key: $\n  key: $",
        "stringData:\n  key: |\n$\n$",
        "stringData:\n  key: |\n---\n$",
        "stringDta: {key: $}",
    ];
    let mut documents = bodies.map(|body| format!("{head}{body}")).to_vec();
    documents.extend([
        "{apiVersion: v1, kind: Secrte, metadata: {name: a}, data: {key: $}}".into(),
        "{apiVersion: v1, kind: Secret, metadata: {name: A, annotations: {copy: $}}}".into(),
        "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret, dat: {key: $}}]}".into(),
        "{apiVersion: v1, kind: Secret, metadata: {name: twice}, stringData: {key: $}}".into(),
        "{apiVersion: v1, kind: Secret, metadata: {name: twice}, stringData: {key: $}}".into(),
        "password: $".into(),
    ]);
    site.apply("bad", documents.iter().map(|document| document.replace('$', MARKER)));
    let said = everything(&site, &chancery, "").await;
    assert!(crate::items(&objects(&chancery).await["errors"]).len() >= documents.len() - 1, "{said}");
    assert_silent(&said, &[MARKER]);
}
