//! The debug page in headless Chromium. `make test-page` runs these, and leaves screenshots in `target/page/`.

mod address;
mod changes;
mod keyboard;
mod live;
mod phone;
mod route;
mod search;
mod views;

use e2e::{Browser, Chancery, Site, manifest::*};

/// A server with 300 routes, `r000` to `r299`, and its page. `rNNN` takes `rNNN.example.com/api/rNNN`.
struct Estate {
    page: Browser,
    chancery: Chancery,
    site: Site,
}

impl Estate {
    /// `others` go into `others.yaml`.
    async fn open(others: &[String]) -> Self {
        let site = Site::new();
        site.apply("base", [gateway(), object("Backend", "app", "endpoints: [{address: 127.0.0.1, port: 1}]")]);
        let names = (0..300).map(|n| format!("r{n:03}"));
        site.apply("routes", names.map(|name| hosted(&name, &format!("{name}.example.com"), &format!("/api/{name}"))));
        site.apply("others", others);
        let chancery = site.chancery().start().await;
        let page = Browser::open(&site, &format!("http://{}/", chancery.debug)).await;
        page.until(".position", &["1–40 of 3"]).await;
        Self { page, chancery, site }
    }
}

/// An HTTPRoute that sends a path prefix of one hostname to the Backend `app`.
fn hosted(name: &str, hostname: &str, prefix: &str) -> String {
    let rule = format!("{{matches: [{{path: {{value: '{prefix}'}}}}], backendRefs: [{}]}}", backend_ref("app"));
    attached("HTTPRoute", name, &format!("{{hostnames: ['{hostname}'], rules: [{rule}]}}"))
}

/// An expression for the names of the routes that are drawn, from the top.
const ROUTES: &str = "[...document.querySelectorAll('.node[data-column=\"2\"] strong')].map(own => own.textContent)";
