//! TLS to backends, clients' certificates, and passthrough.

use e2e::manifest::*;
use e2e::{BackendBuilder, Ca, Site, assert_outcomes, ingress};

use super::{NGINX, Way, both_ways, install, serve};

both_ways!(
    tls_to_a_backend_is_verified_only_on_request,
    each_host_has_its_own_clients,
    passthrough_keeps_source_ranges
);

async fn tls_to_a_backend_is_verified_only_on_request(way: Way) {
    let (site, private) = (Site::new(), Ca::new());
    let (own, shown) = (private.issue(&["inner.test"]), private.issue(&["proxy"]));
    let servers = [
        site.backend("any").tls(&own).http(),
        site.backend("mutual").mutual_tls(&own, &private).http(),
        site.backend("misnamed").tls(&own).http(),
        site.backend("rpc").tls(&own).greeter(),
    ];
    servers.iter().for_each(|server| site.expose(server.name(), [server]));
    site.apply(
        "secret",
        [secret("inner", &[("ca.crt", &private.pem()), ("tls.crt", &shown.pem), ("tls.key", &shown.key_pem)])],
    );
    let verified = |name| {
        format!(
            "backend-protocol: HTTPS, proxy-ssl-secret: default/inner, proxy-ssl-verify: 'on', proxy-ssl-name: {name}"
        )
    };
    let ingresses = [
        ingress("any", "backend-protocol: HTTPS", &["/any Prefix any"], ""),
        ingress("mutual", &verified("inner.test"), &["/mutual Prefix mutual"], ""),
        ingress("misnamed", &verified("other.test"), &["/misnamed Prefix misnamed"], ""),
        ingress("rpc", "backend-protocol: GRPCS", &["rpc.test/ Prefix rpc"], ""),
    ];
    let _running = serve(&site, way, ingresses).await;
    assert_outcomes(
        [("/any", "any"), ("/mutual", "mutual"), ("/misnamed", "503")].map(|(path, to)| (site.http().get(path), to)),
    )
    .await;
    assert_eq!(e2e::grpc::say_hello(&site.http().host("rpc.test").channel(), &[]).await.unwrap(), "rpc");
}

async fn each_host_has_its_own_clients(way: Way) {
    let (site, staff, partners) = (Site::new(), Ca::new(), Ca::new());
    let _servers = site.services(["app"], BackendBuilder::http);
    let server = tls_secret("all", &site.ca.issue(&["staff.test", "partners.test", "open.test"]));
    site.apply(
        "secrets",
        [server, secret("staff", &[("ca.crt", &staff.pem())]), secret("partners", &[("ca.crt", &partners.pem())])],
    );
    let on = |name: &str, annotations| {
        ingress(name, annotations, &[&format!("{name}.test/ Prefix app")], "tls: [{secretName: all}]")
    };
    let ingresses = [
        on("staff", "auth-tls-secret: default/staff, auth-tls-pass-certificate-to-upstream: true, ssl-redirect: false"),
        ingress("beside", "", &["staff.test/beside Prefix app"], ""),
        on("partners", "auth-tls-secret: default/partners, auth-tls-verify-client: optional"),
        on("open", ""),
    ];
    let _running = serve(&site, way, ingresses).await;

    let (ada, eve) = (staff.issue(&["ada"]), partners.issue(&["eve"]));
    let seen = site.https("staff.test").certificate(&ada).get("/").await.seen();
    assert_eq!(seen.header("ssl-client-verify"), Some("SUCCESS"));
    assert!(seen.header("ssl-client-cert").is_some_and(|pem| pem.contains("BEGIN%20CERTIFICATE")));
    for client in [
        site.https("staff.test"),
        site.https("staff.test").certificate(&eve),
        site.https("partners.test").certificate(&ada),
    ] {
        assert!(client.get("/beside").send().await.is_err());
    }
    let forged = async |host| site.https(host).get("/").header("ssl-client-verify", "SUCCESS").await.seen();
    assert_eq!(forged("partners.test").await.header("ssl-client-verify"), Some("NONE"));
    assert_eq!(forged("open.test").await.header("ssl-client-verify"), None);
    assert_outcomes([
        (site.https("partners.test").certificate(&eve).host("staff.test").get("/"), "421"),
        (site.https("open.test").host("staff.test").get("/"), "421"),
        (site.http().host("staff.test").get("/"), "308"),
    ])
    .await;
}

async fn passthrough_keeps_source_ranges(way: Way) {
    let site = Site::new();
    let server = site.backend("inner").tls(&site.ca.issue(&["inner.test"])).http();
    site.expose("inner", [&server]);
    let annotations = "ssl-passthrough: true, whitelist-source-range: 127.0.0.2";
    let _running = serve(&site, way, [ingress("inner", annotations, &["inner.test/ Prefix inner"], "")]).await;
    let reply = site.https("inner.test").source([127, 0, 0, 2]).get("/").await;
    assert_eq!((reply.backend(), reply.seen().header("x-request-id")), (Some("inner"), None));
    assert!(site.https("inner.test").source([127, 0, 0, 3]).get("/").send().await.is_err());
}

#[tokio::test]
async fn no_annotation_leads_out_from_under_a_listener_s_guard() {
    let (site, staff) = (Site::new(), Ca::new());
    let inner = site.backend("inner").tls(&site.ca.issue(&["inner.test"])).http();
    let _servers = site.services(["app"], BackendBuilder::http);
    site.expose("inner", [&inner]);
    install(&site, NGINX);
    let documents = [
        policy("AuthPolicy", "lock", "Gateway/web/https", "{locked: true, apiKey: {secretRefs: [{name: keys}]}}"),
        secret("keys", &[("ada", "a-key-that-is-long-enough")]),
        secret("staff", &[("ca.crt", &staff.pem())]),
        tls_secret("own", &site.ca.issue(&["staff.test"])),
        ingress("inner", "ssl-passthrough: true", &["inner.test/ Prefix inner"], ""),
        ingress("staff", "auth-tls-secret: staff", &["staff.test/ Prefix app"], "tls: [{secretName: own}]"),
    ];
    site.apply("all", documents);
    let (chancery, _envoy) = site.start().await;
    site.https("staff.test").certificate(&staff.issue(&["ada"])).get("/").await.assert_status(401);
    assert!(site.https("inner.test").get("/").send().await.is_err());
    chancery.until_problem("Ingress/inner", "its traffic is dropped").await;
}
