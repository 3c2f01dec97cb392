//! Ingresses, served as they are and as `chancery convert` prints them.

mod moving;
mod neighbours;
mod nginx;
mod odd;
mod specification;
mod tls;

use e2e::manifest::*;
use e2e::{Chancery, Envoy, Site, ingress_class};

pub const NGINX: &str = "chancery.dev/compatibility: ingress-nginx";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Served,
    Converted,
}

/// Runs a test's body once for each way.
macro_rules! both_ways {
    ($($test:ident),* $(,)?) => {
        mod served {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::ingress::Way::Served).await
            })*
        }
        mod converted {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::ingress::Way::Converted).await
            })*
        }
    };
}
use both_ways;

/// The Gateway `web` with a default certificate for `default.test`, and the class `web` on it.
pub fn install(site: &Site, annotations: &str) {
    let listeners = format!(
        "[{{name: http, protocol: HTTP, port: {HTTP_PORT}}},
          {{name: https, protocol: HTTPS, port: {HTTPS_PORT}, tls: {{certificateRefs: [{{name: default}}]}}}}]"
    );
    let certificate = tls_secret("default", &site.ca.issue(&["default.test"]));
    site.apply("class", [gateway_with(&listeners), certificate, ingress_class("web", annotations)]);
}

/// Applies Ingresses under ingress-nginx's defaults, or else what they are converted to.
pub async fn prepare(site: &Site, way: Way, ingresses: impl IntoIterator<Item = String>) {
    site.apply("ingresses", ingresses);
    match way {
        Way::Served => install(site, NGINX),
        Way::Converted => {
            let ports = [format!("--http-port={HTTP_PORT}"), format!("--https-port={HTTPS_PORT}")];
            site.apply("ingresses", [site.run("convert", &[&ports[0], &ports[1]]).await.success()]);
        }
    }
}

async fn serve(site: &Site, way: Way, ingresses: impl IntoIterator<Item = String>) -> (Chancery, Envoy) {
    prepare(site, way, ingresses).await;
    let report = site.run("check", &[]).await.success();
    assert!(report.contains(" 0 errors, 0 warnings\n"), "{report}");
    site.start().await
}
