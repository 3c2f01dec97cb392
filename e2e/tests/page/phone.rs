//! The page in a phone's window.

use e2e::xds::Script;
use e2e::{Browser, Client, manifest::*};
use serde_json::json;

use crate::{Estate, hosted};

const WIDTH: u32 = 360;

/// Nothing but the inside of a `pre`, or a text that is cut short on purpose, reaches past the window.
async fn assert_fits(page: &Browser, name: &str) {
    page.screenshot(&format!("phone-{name}")).await;
    let all = "[...document.querySelectorAll('body *:not(pre *, .node *)')]";
    let wide = format!("{all}.filter(own => own.getBoundingClientRect().right > {WIDTH}).map(own => own.outerHTML)");
    assert_eq!(page.eval(&wide).await, json!([]), "{name}");
    assert_eq!(page.eval("document.documentElement.scrollWidth").await, WIDTH, "{name}");
}

#[tokio::test]
async fn every_view_fits_a_phone() {
    let long = "a-name-that-goes-on-and-on-until-it-is-wider-than-any-phone";
    let others = [
        hosted(long, &format!("{long}.example.com"), &format!("/{}", "x".repeat(90))),
        route("broken", "/broken", "absent"),
        policy("TrafficPolicy", "patient", "Gateway/web", "timeouts: {request: 42s}"),
        rollout_policy("[{proxies: 1, hold: 10m}, {proxies: 25%, hold: 1m}]"),
    ];
    let Estate { page, chancery, site } = &Estate::open(&others).await;
    let _proxy = Script::connect(&Client::new(chancery.xds), long, GATEWAY).await.unwrap();
    page.as_phone(WIDTH).await;
    assert_fits(page, "routes").await;
    let narrowest = "Math.min(...[...document.querySelectorAll('.node')].map(own => own.offsetWidth))";
    assert!(page.eval(narrowest).await.as_u64().unwrap() >= 280);

    page.click(long).await;
    page.until("aside", &["42s", "127.0.0.1:1"]).await;
    assert_fits(page, "route").await;
    page.click("Explain").await;
    page.until("dl", &["forwarded to"]).await;
    assert_fits(page, "explain").await;
    for (view, text) in [("problems", "absent"), ("proxies", long), ("rollouts", "stable"), ("changes", "applied")] {
        page.click(view).await;
        page.until("main", &[text]).await;
        assert_fits(page, view).await;
    }
    page.click("resources").await;
    page.click("http/8080/v2").await;
    page.until("pre", &[long]).await;
    assert!((0.0..740.0).contains(&page.tops("pre").await[0]));
    site.apply(long, ["kind: ["]);
    page.until("#alert", &[long]).await;
    assert_fits(page, "resources").await;
    assert_eq!(page.errors().await, json!([]));
}
