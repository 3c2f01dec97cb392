//! Mutual TLS on the xDS address.

use e2e::xds::{self, Script};
use e2e::{BackendBuilder, Ca, Certificate};
use tonic::Code;

use super::*;

fn install(site: &Site, name: &str, certificate: &Certificate) -> [String; 2] {
    [("crt", &certificate.pem), ("key", &certificate.key_pem)]
        .map(|(extension, pem)| site.write(&format!("{name}.{extension}"), pem).display().to_string())
}

fn identity(ca: &Ca, gateway: &str) -> Certificate {
    ca.issue(&[&format!("spiffe://example.test/gateway/{gateway}")])
}

/// Serves the twins to the holders of certificates from the site's authority, whose file it also returns.
async fn guarded(site: &Site) -> (Chancery, String) {
    site.apply("app", twins().into_iter().chain([twin_route_to("app", "app")]));
    let ca = site.write("ca.crt", site.ca.pem()).display().to_string();
    let [chain, key] = install(site, "server", &site.ca.issue(&[&site.ip.to_string(), "xds.test"]));
    (site.chancery().flags(&["--tls-cert", &chain, "--tls-key", &key, "--tls-client-ca", &ca]).start().await, ca)
}

#[tokio::test]
async fn a_proxy_gets_only_the_gateway_that_its_certificate_names() {
    let site = Site::new();
    let _servers = site.services(["app"], BackendBuilder::http);
    let (chancery, ca) = guarded(&site).await;
    let with = |builder: EnvoyBuilder, gateway: &str| {
        let [chain, key] = install(&site, gateway, &identity(&site.ca, &format!("default/{gateway}")));
        builder.bootstrap_flags(&["--tls-ca", &ca, "--tls-cert", &chain, "--tls-key", &key])
    };

    let [delta, sotw] = twin_proxies(&site, chancery.xds);
    for builder in [with(delta, "sotw"), with(sotw, "delta")] {
        let envoy = builder.spawn().await;
        eventually("the proxy is told why", async || {
            ensure!(envoy.process.stderr().contains("does not hold the URI spiffe://TRUST-DOMAIN/gateway/default/"));
            Ok(())
        })
        .await;
        envoy.admin.get("/ready").await.assert_status(503);
        assert_eq!(chancery.get("/debug/nodes").await["nodes"], json!([]));
    }

    let [delta, sotw] = twin_proxies(&site, chancery.xds);
    let _envoys = (with(delta, "delta").start().await, with(sotw, "sotw").start().await);
    until_backend(&twin_requests(&site, "/app"), "app").await;
}

#[tokio::test]
async fn certificates_are_checked_and_reloaded_and_a_bad_one_replaces_nothing() {
    let site = Site::new();
    let (chancery, _) = guarded(&site).await;
    let listeners = async |client: &Client| {
        let mut proxy = Script::connect(client, "script", "default/delta").await?;
        proxy.subscribe(xds::LISTENERS, ["*"]);
        proxy.next().await
    };
    let (plain, stranger) = (Client::new(chancery.xds), Ca::new());
    let anonymous = plain.clone().tls(&site.ca, "xds.test");
    let showing = |certificate| anonymous.clone().certificate(&certificate);
    let (known, foreign) =
        (showing(identity(&site.ca, "default/delta")), showing(identity(&stranger, "default/delta")));
    listeners(&known).await.unwrap();
    for client in [&plain, &anonymous, &foreign] {
        listeners(client).await.unwrap_err();
    }
    for name in
        ["xds.test", "spiffe://example.test/gateway/default/delta/more", "https://example.test/gateway/default/delta"]
    {
        assert_eq!(listeners(&showing(site.ca.issue(&[name]))).await.unwrap_err().code(), Code::PermissionDenied);
    }

    let renewed = site.ca.issue(&["xds.test"]);
    site.write("server.crt", &renewed.pem);
    listeners(&known).await.unwrap();
    site.write("server.key", &renewed.key_pem);
    assert_eq!(
        known.clone().http2().handshake().await.unwrap().get_ref().1.peer_certificates().unwrap()[0],
        renewed.der()
    );

    site.write("ca.crt", stranger.pem());
    listeners(&foreign).await.unwrap();
    listeners(&known).await.unwrap_err();
}
