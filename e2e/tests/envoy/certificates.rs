//! A botched renewal keeps the last good certificate, and one that clients will refuse is reported.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::{Duration, SystemTime};

use e2e::manifest::*;
use e2e::{BackendBuilder, Ca, Certificate, Site, chancery_bin, eventually};

const HOST: &str = "shop.test";
const LISTENER: &str = "Gateway/web#https";
const DAY: i64 = 24 * 3600;

fn shop(site: &Site) -> e2e::Backend {
    let tls = "{certificateRefs: [{name: shop, namespace: vault}]}";
    let listeners = format!("[{{name: https, protocol: HTTPS, port: 8443, hostname: {HOST}, tls: {tls}}}]");
    site.apply("app", [gateway_with(&listeners), route_to("app", "app")]);
    grant(site);
    let [server] = site.services(["app"], BackendBuilder::http);
    server
}

fn grant(site: &Site) {
    let from = "{group: gateway.networking.k8s.io, kind: Gateway, namespace: default}";
    site.apply(
        "grant",
        [object("ReferenceGrant", "vault/web", &format!("{{from: [{from}], to: [{{group: '', kind: Secret}}]}}"))],
    );
}

fn store(site: &Site, certificate: &Certificate) {
    site.apply("secret", [tls_secret("vault/shop", certificate)]);
}

/// A certificate whose dates are this many seconds from now.
fn valid(site: &Site, from: i64, until: i64) -> Certificate {
    let date = |seconds: i64| {
        let (now, distance) = (SystemTime::now(), Duration::from_secs(seconds.unsigned_abs()));
        if seconds < 0 { now - distance } else { now + distance }
    };
    site.ca.issue_with(&[HOST], |it| (it.not_before, it.not_after) = (date(from).into(), date(until).into()))
}

async fn presents(site: &Site, certificate: &Certificate) -> anyhow::Result<()> {
    let stream = site.https(HOST).handshake().await?;
    anyhow::ensure!(stream.get_ref().1.peer_certificates().unwrap()[0] == certificate.der(), "it presents another");
    Ok(())
}

async fn until_closed(site: &Site) {
    eventually("the listener is closed", async || {
        anyhow::ensure!(site.https(HOST).handshake().await.is_err());
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_botched_renewal_keeps_the_last_good_certificate_until_its_secret_or_grant_goes() {
    let site = Site::new();
    let _server = shop(&site);
    let (old, new) = (site.ca.issue(&[HOST]), site.ca.issue(&[HOST]));
    store(&site, &old);
    let (chancery, envoy) = site.start().await;

    let mismatched = Certificate { key_pem: old.key_pem.clone(), ..new.clone() };
    let botched = [
        (Certificate { pem: new.pem[..200].into(), ..new.clone() }, "no valid PEM"),
        (Certificate { key_pem: String::new(), ..new.clone() }, "no unencrypted private key"),
        (valid(&site, -2 * DAY, -DAY), "has expired"),
        (valid(&site, DAY, 90 * DAY), "not valid yet"),
        (mismatched.clone(), "match"),
    ];
    for (round, (certificate, cause)) in botched.iter().enumerate() {
        store(&site, certificate);
        let problem = chancery.until_problem("Gateway/web", cause).await;
        assert!(problem["severity"] == "error" && problem.to_string().contains("last good certificate"), "{problem}");
        site.apply("marker", [route_to(&format!("round-{round}"), "app")]);
        site.https(HOST).get(&format!("/round-{round}")).until_backend("app").await;
        presents(&site, &old).await.unwrap();
    }
    chancery.until_condition(LISTENER, "ResolvedRefs=False/InvalidCertificateRef").await;
    site.remove("grant");
    until_closed(&site).await;

    grant(&site);
    store(&site, &new);
    eventually("the renewal is served", async || presents(&site, &new).await).await;
    store(&site, &mismatched);
    chancery.until_problem("Gateway/web", "last good certificate").await;
    presents(&site, &new).await.unwrap();
    site.remove("secret");
    until_closed(&site).await;
    store(&site, &mismatched);
    let problem = chancery.until_problem("Gateway/web", "match").await;
    assert!(!problem.to_string().contains("last good"), "{problem}");
    assert_eq!(envoy.rejections().await, 0);
}

#[tokio::test]
async fn the_last_good_certificate_is_given_up_when_it_expires() {
    let site = Site::new();
    let _server = shop(&site);
    let chancery = site.chancery().start().await;
    let old = valid(&site, -DAY, 10);
    store(&site, &old);
    chancery.until_condition(LISTENER, "chancery.dev/CertificatesValid=False").await;
    store(&site, &Certificate { key_pem: old.key_pem, ..site.ca.issue(&[HOST]) });
    chancery.until_problem("Gateway/web", "last good certificate").await;
    chancery.until_condition(LISTENER, "Programmed=False/Invalid").await;
}

#[tokio::test]
async fn a_certificate_that_clients_will_refuse_is_reported_by_check_and_in_status() {
    let site = Site::new();
    let _server = shop(&site);
    let chancery = site.chancery().start().await;
    let cases = [
        (valid(&site, -2 * DAY, -DAY), "Expired", "expired at", 1),
        (valid(&site, DAY, 90 * DAY), "NotYetValid", "is not valid before", 0),
        (valid(&site, -80 * DAY, 10 * DAY), "ExpiresSoon", "expires at", 0),
        (site.ca.issue(&["other.test"]), "HostnameNotCovered", "does not cover shop.test", 0),
    ];
    for (certificate, reason, words, code) in cases {
        store(&site, &certificate);
        chancery.until_condition(LISTENER, &format!("chancery.dev/CertificatesValid=False/{reason}")).await;
        let verdict = if reason == "ExpiresSoon" { "serving" } else { "failing" };
        // The reports of one batch appear one by one.
        let agrees = async || {
            anyhow::ensure!(chancery.object("HTTPRoute/app").await["serving"] == verdict);
            Ok(())
        };
        eventually(&format!("the route is {verdict}"), agrees).await;
        let check = site.run("check", &[]).await;
        assert!(check.code == Some(code) && check.stdout.contains(words), "{check:?}");
    }
    for good in [site.ca.issue(&["*.test"]), valid(&site, -DAY, 20 * DAY), valid(&site, -DAY, 5 * DAY)] {
        store(&site, &good);
        assert!(site.run("check", &[]).await.success().ends_with("0 errors, 0 warnings\n"));
    }
}

#[tokio::test]
async fn a_botched_bundle_keeps_the_last_good_authorities_and_an_emptied_one_trusts_nobody() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    let gateway = "
        gatewayClassName: chancery
        listeners: [{name: https, protocol: HTTPS, port: 8443, tls: {certificateRefs: [{name: shop}]}}]
        tls: {frontend: {default: {validation: {caCertificateRefs: [{group: '', kind: ConfigMap, name: clients}]}}}}";
    site.apply("app", [object("Gateway", "web", gateway), tls_secret("shop", &site.ca.issue(&[HOST]))]);
    let clients = Ca::new();
    site.apply("clients", [ca_config_map("clients", &clients)]);
    let (chancery, _envoy) = site.start().await;

    site.apply("clients", [config_map("clients", &[("ca.crt", &clients.pem()[..200])]), route_to("app", "app")]);
    let known = site.https(HOST).certificate(&clients.issue(&["ada.test"])).get("/app");
    known.until_backend("app").await;
    chancery.until_problem("Gateway/web", "last good authorities").await;
    site.https(HOST).get("/app").send().await.unwrap_err();
    site.apply("clients", [config_map("clients", &[("ca.crt", "")]), route_to("app", "app")]);
    eventually("the port admits nobody", async || {
        anyhow::ensure!(known.send().await.is_err());
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn pem_files_are_served_where_certbot_or_an_agent_leaves_them_and_followed_when_renewed() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    let certbot = |serial: u32| {
        let issued = site.ca.issue(&["bot.test", &format!("bot-{serial}.test")]);
        for (name, pem) in [("privkey", &issued.key_pem), ("fullchain", &issued.pem)] {
            let real = site.write(&format!("archive/{name}{serial}.pem"), pem);
            let link = site.path(&format!("manifests/live/Bot.test/{name}.pem"));
            fs::create_dir_all(link.parent().unwrap()).unwrap();
            fs::remove_file(&link).ok();
            symlink(real, link).unwrap();
        }
    };
    fs::create_dir(site.path("archive")).unwrap();
    certbot(1);
    let first = site.ca.issue(&["agent.test"]);
    for (name, pem) in [("_.agent.crt", &first.pem), ("_.agent.key", &first.key_pem), ("ca.crt", &site.ca.pem())] {
        site.write(&format!("manifests/{name}"), pem);
    }
    site.apply("app", [listeners_with(&["bot.test.crt", "agent.crt"]), route_to("app", "app")]);
    let (chancery, _envoy) = site.start().await;
    let get = |port, name| site.client(port).tls(&site.ca, name).get("/app");
    let loads = [get(8443, "bot.test"), get(8444, "agent.test")].map(e2e::Load::spread);

    certbot(2);
    get(8443, "bot-2.test").until_backend("app").await;
    let second = site.ca.issue(&["agent.test", "agent-2.test"]);
    site.write("manifests/_.agent.crt", &second.pem);
    chancery.until_problem("Gateway/web", "agent.crt").await;
    site.write("manifests/_.agent.key", &second.key_pem);
    get(8444, "agent-2.test").until_backend("app").await;
    for load in loads {
        load.stop().await.assert_no_failure();
    }
    let saved = fs::read_to_string(chancery.until_saved("agent.crt").await).unwrap();
    assert!(!saved.contains("tls.key"), "{saved}");
}

fn listeners_with(secrets: &[&str]) -> String {
    let listener = |(name, port)| {
        format!("{{name: l{port}, protocol: HTTPS, port: {port}, tls: {{certificateRefs: [{{name: {name}}}]}}}}")
    };
    gateway_with(&format!("[{}]", secrets.iter().zip(8443..).map(listener).collect::<Vec<_>>().join(", ")))
}

/// Writes a pair for `shop.test` and one more name.
fn write_pair(site: &Site, stem: &str, name: &str) {
    let issued = site.ca.issue(&[HOST, name]);
    site.write(&format!("{stem}.crt"), &issued.pem);
    site.write(&format!("{stem}.key"), &issued.key_pem);
}

#[tokio::test]
async fn a_certificate_is_a_secret_under_each_of_its_names_and_its_issuer_s_note_is_skipped() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    fs::create_dir(site.path("manifests/store")).unwrap();
    let write = |name| ["manifests/shop", "manifests/store/tls"].map(|stem| write_pair(&site, stem, name));
    write("first.test");
    site.write("manifests/shop.json", r#"{"domain": "shop.test", "certUrl": "https://ca.test/1"}"#);
    site.apply("app", [listeners_with(&["shop.crt", "store.crt", "blog.crt", "news.crt"]), route_to("app", "app")]);
    let _running = site.start().await;
    let get = |port, name| site.client(port).tls(&site.ca, name).get("/app");
    let loads = [8443, 8444].map(|port| e2e::Load::spread(get(port, HOST)));

    for (target, link) in [("shop.key", "blog.key"), ("shop.crt", "blog.crt"), ("store", "news"), ("store", "z")] {
        symlink(target, site.manifests().join(link)).unwrap();
    }
    fs::create_dir(site.path("manifests/again")).unwrap();
    symlink("../store", site.path("manifests/again/store")).unwrap();
    for name in ["first.test", "second.test"] {
        write(name);
        for port in 8443..8447 {
            get(port, name).until_backend("app").await;
        }
    }
    for load in loads {
        load.stop().await.assert_no_failure();
    }

    site.write("manifests/shop.json", r#"{"apiVers"#);
    assert_eq!(site.run("check", &[]).await.code, Some(1), "a manifest that is cut short is no note");
}

#[tokio::test]
async fn a_key_that_is_late_gone_or_closed_to_chancery_harms_neither_its_listener_nor_other_files() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    write_pair(&site, "shop", "first.test");
    site.apply("app", [listeners_with(&["shop.crt"]), route_to("app", "app")]);
    // Root could read any file.
    let confine = if rustix::process::geteuid().is_root() { "setpriv --bounding-set -all" } else { "" };
    let (program, certificate, key) = (chancery_bin(), site.path("shop.crt"), site.path("shop.key"));
    let script =
        site.write("confined", format!("#!/bin/sh\nexec {confine} {program:?} \"$@\" --files {certificate:?}\n"));
    fs::set_permissions(&script, Permissions::from_mode(0o755)).unwrap();
    let chancery = site.chancery().program(script).start().await;
    let _envoy = site.envoy(&chancery, GATEWAY).start().await;
    let get = |name, path| site.https(name).get(path);
    let load = e2e::Load::spread(get(HOST, "/app"));

    let second = site.ca.issue(&[HOST, "second.test"]);
    site.write("shop.crt", &second.pem);
    chancery.until_problem("Gateway/web", "does not match").await;
    site.write("shop.key", &second.key_pem);
    get("second.test", "/app").until_backend("app").await;

    fs::set_permissions(&key, Permissions::from_mode(0o000)).unwrap();
    chancery.until_problem("Gateway/web", "may not read").await;
    site.apply("more", [route_to("more", "app")]);
    get(HOST, "/more").until_backend("app").await;

    fs::remove_file(&key).unwrap();
    chancery.until_problem("Gateway/web", "lacks tls.key").await;

    let archive = site.path("archive");
    fs::create_dir(&archive).unwrap();
    fs::set_permissions(&archive, Permissions::from_mode(0o000)).unwrap();
    for name in ["closed.key", "closed.crt"] {
        symlink(archive.join(name), site.manifests().join(name)).unwrap();
    }
    site.apply("app", [listeners_with(&["shop.crt", "closed.crt"]), route_to("app", "app")]);
    chancery.until_problem("Gateway/web", "closed.crt is in PEM files").await;
    fs::set_permissions(&archive, Permissions::from_mode(0o700)).unwrap();
    write_pair(&site, "archive/closed", "opened.test");
    site.client(8444).tls(&site.ca, "opened.test").get("/app").until_backend("app").await;

    write_pair(&site, "shop", "third.test");
    get("third.test", "/app").until_backend("app").await;
    load.stop().await.assert_no_failure();
}
