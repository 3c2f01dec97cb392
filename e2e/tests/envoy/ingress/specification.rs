//! Ingresses without annotations. The first three tests are the scenarios of kubernetes-sigs/ingress-controller-conformance.

use e2e::manifest::*;
use e2e::{BackendBuilder, Site, assert_outcomes, ingress, ingress_class};

use super::install;

#[tokio::test]
async fn path_rules() {
    let site = Site::new();
    let _servers = site.services(["exact", "foo", "aaa", "bbb"], BackendBuilder::http);
    install(&site, "");
    let paths = [
        "exact/foo Exact exact",
        "prefix/foo Prefix foo",
        "prefix/aaa/bbb Prefix bbb",
        "prefix/aaa Prefix aaa",
        "mixed/foo Prefix foo",
        "mixed/foo Exact exact",
        "slash/aaa/bbb/ Prefix bbb",
        "slash/foo/ Exact exact",
    ];
    site.apply("ingress", [ingress("paths", "", &paths, "")]);
    let _running = site.start().await;
    let cases = [
        ("exact", "/foo", "exact"),
        ("exact", "/foo/", "404"),
        ("exact", "/FOO", "404"),
        ("exact", "/bar", "404"),
        ("prefix", "/foo", "foo"),
        ("prefix", "/foo/", "foo"),
        ("prefix", "/FOO", "404"),
        ("prefix", "/aaa/bbb", "bbb"),
        ("prefix", "/aaa/bbb/ccc", "bbb"),
        ("prefix", "/aaa/ccc", "aaa"),
        ("prefix", "/aaaccc", "404"),
        ("mixed", "/foo", "exact"),
        ("slash", "/aaa/bbb", "bbb"),
        ("slash", "/aaa/bbb/", "bbb"),
        ("slash", "/foo", "404"),
    ];
    assert_outcomes(cases.map(|(host, path, outcome)| (site.http().host(host).get(path), outcome))).await;
}

#[tokio::test]
async fn host_rules_and_classes() {
    let site = Site::new();
    let _servers = site.services(["wild", "named"], BackendBuilder::http);
    install(&site, "ingressclass.kubernetes.io/is-default-class: 'true'");
    let hosts = ["*.foo.com/ Prefix wild", "foo.bar.com/ Prefix named"];
    let hosts = ingress("hosts", "", &hosts, "tls: [{hosts: [foo.bar.com], secretName: own}]");
    let of_class = |name: &str, annotations, class| {
        ingress(name, annotations, &[&format!("{name}.test/ Prefix named")], &format!("ingressClassName: {class}"))
    };
    let documents = [
        hosts.replace(r#""number": 80"#, r#""name": "main""#),
        tls_secret("own", &site.ca.issue(&["foo.bar.com"])),
        ingress_class("theirs", "").replace("chancery.dev/ingress-controller", "example.test/other"),
        of_class("unknown", "", "some-invalid-class-name"),
        of_class("theirs", "", "theirs"),
        of_class("default", "", "null"),
        of_class("legacy", "kubernetes.io/ingress.class: web", "null"),
        of_class("foreign", "kubernetes.io/ingress.class: theirs", "null"),
    ];
    site.apply("ingresses", documents);
    let _running = site.start().await;

    let reply = site.https("foo.bar.com").get("/").await;
    assert_eq!((reply.backend(), reply.header("strict-transport-security")), (Some("named"), None));
    assert_eq!(reply.seen().header("host"), Some("foo.bar.com"));
    let cases = [
        ("foo.bar.com", "named"),
        ("subdomain.bar.com", "404"),
        ("bar.foo.com", "wild"),
        ("Bar.Foo.com:8080", "wild"),
        ("baz.bar.foo.com", "404"),
        ("foo.com", "404"),
        ("unknown.test", "404"),
        ("theirs.test", "404"),
        ("foreign.test", "404"),
        ("default.test", "named"),
        ("legacy.test", "named"),
    ];
    assert_outcomes(cases.map(|(host, outcome)| (site.http().host(host).get("/"), outcome))).await;
    site.https("default.test").get("/").await.assert_status(404);
}

#[tokio::test]
async fn a_default_backend_takes_every_request_and_balances_them() {
    let site = Site::new();
    let servers = ["a", "b", "c"].map(|name| site.backend(name).http());
    site.expose("echo", &servers);
    install(&site, "");
    site.apply("ingress", [ingress("default", "", &[], "defaultBackend: {service: {name: echo, port: {number: 80}}}")]);
    let _running = site.start().await;
    for (method, host, path) in [("GET", "my-host", "/"), ("POST", "some-host", "/"), ("PATCH", "my-host", "/resource")]
    {
        let reply = site.http().host(host).request(method, path).header("user-agent", "Go-http-client/1.1").await;
        assert!(["content-length", "content-type", "date", "server"].iter().all(|name| reply.header(name).is_some()));
        let seen = reply.seen();
        assert_eq!((&*seen.method, &*seen.path, seen.header("user-agent")), (method, path, Some("Go-http-client/1.1")));
    }
    site.http().get("/").until_spread(&["a", "b", "c"]).await;
}
