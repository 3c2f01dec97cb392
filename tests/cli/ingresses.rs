//! How many Ingresses of real charts and guides are served exactly. `docs/ingress.md` gives the figure.

use std::collections::{BTreeMap, BTreeSet};

use e2e::{Ca, ingress_class, manifest::*, repository};
use serde_json::{Value, json};

use crate::{assert_holds, items, piped};

/// What an Ingress takes for granted: its Services, the Secrets that its annotations name, and a class.
fn surroundings(ingresses: &[Value]) -> Vec<String> {
    let (mut services, mut secrets) = (BTreeMap::<String, BTreeSet<String>>::new(), BTreeSet::new());
    for ingress in ingresses {
        let namespace = ingress["metadata"]["namespace"].as_str().unwrap();
        let rules = ingress["spec"]["rules"].as_array().into_iter().flatten();
        let paths = rules.flat_map(|rule| rule["http"]["paths"].as_array().into_iter().flatten());
        for service in
            paths.map(|path| &path["backend"]).chain([&ingress["spec"]["defaultBackend"]]).map(|own| &own["service"])
        {
            let port =
                service["port"]["name"].as_str().map_or_else(|| service["port"]["number"].to_string(), String::from);
            service["name"]
                .as_str()
                .map(|name| services.entry(format!("{namespace}/{name}")).or_default().insert(port));
        }
        let annotation =
            |name: &str| ingress["metadata"]["annotations"][format!("nginx.ingress.kubernetes.io/{name}")].as_str();
        for name in ["auth-secret", "auth-tls-secret"].into_iter().filter_map(annotation) {
            secrets.insert(if name.contains('/') { name.into() } else { format!("{namespace}/{name}") });
        }
        if let Some((host, _)) = annotation("auth-url").and_then(|url| url.strip_prefix("http://")?.split_once(".svc"))
        {
            let (name, namespace) = host.split_once('.').unwrap();
            let port = annotation("auth-url").unwrap().split([':', '/']).find(|part| part.parse::<u16>().is_ok());
            services.entry(format!("{namespace}/{name}")).or_default().insert(port.unwrap_or("80").into());
        }
    }
    let port = |(n, own): (u16, &String)| {
        own.parse::<u16>()
            .map_or(json!({"name": own, "port": n}), |number| json!({"name": format!("p{n}"), "port": number}))
    };
    let services = services.iter().map(|(name, ports)| {
        object("Service", name, &json!({"ports": (1..).zip(ports).map(port).collect::<Value>()}).to_string())
    });
    // As `htpasswd` makes it by default.
    let entries = [("auth", "foo:$apr1$OFG3Xybp$ckL0FHDAkoXYIlH9.cysT0"), ("ca.crt", &Ca::new().pem())];
    let from =
        json!({"group": "networking.k8s.io", "kind": "Ingress", "namespace": ingresses[0]["metadata"]["namespace"]});
    let fixed = [
        gateway_with(
            "[{name: a, protocol: HTTP, port: 80}, {name: b, protocol: HTTPS, port: 443, tls: {certificateRefs: [{name: a}]}}]",
        ),
        ingress_class(
            "web",
            "chancery.dev/compatibility: ingress-nginx, ingressclass.kubernetes.io/is-default-class: 'true'",
        ),
        object(
            "ReferenceGrant",
            "secrets",
            &json!({"from": [from], "to": [{"group": "", "kind": "Secret"}]}).to_string(),
        ),
    ];
    services.chain(secrets.iter().map(|name| secret(name, &entries))).chain(fixed).collect()
}

#[tokio::test]
async fn of_100_real_ingresses_95_are_served_exactly() {
    let mut by_namespace = BTreeMap::<String, Vec<Value>>::new();
    for ingress in include_str!("ingresses.yaml").split("\n---\n").map(yaml).filter(Value::is_object) {
        by_namespace.entry(ingress["metadata"]["namespace"].to_string()).or_default().push(ingress);
    }
    let (mut served, mut others) = (0, Vec::new());
    // Several have rules for every host, and so cannot share a Gateway.
    for ingresses in by_namespace.values() {
        let documents: Vec<_> = ingresses.iter().map(Value::to_string).chain(surroundings(ingresses)).collect();
        let report = piped(&["check", "-", "-o=json"], documents.join("\n---\n")).await.json();
        assert_eq!(report["errors"], json!([]));
        for object in items(&report["objects"]).iter().filter(|object| object["kind"] == "Ingress") {
            // Certificates and endpoints are left out here.
            let is_awaited = |problem: &&Value| {
                problem["severity"] == "warning" && problem["reason"] != "Differs" && problem["missing"] == true
            };
            match items(&object["problems"]).iter().find(|problem| !is_awaited(problem)) {
                None if object["serving"].is_string() => served += 1,
                problem => {
                    others.push(format!("{} {}", object["namespace"], problem.unwrap()["reason"]).replace('"', ""))
                }
            }
        }
    }
    assert_eq!(
        (served, &others[..]),
        (95, &["c003 Differs", "c009 Differs", "c020 Closed", "c068 Closed", "c085 Closed"].map(String::from)[..])
    );
    assert_holds(&std::fs::read_to_string(repository().join("docs/ingress.md")).unwrap(), "95 are served exactly");
}
