//! The page without a pointer.

use e2e::{Browser, manifest::route};
use serde_json::json;

use crate::{Estate, ROUTES};

const FOCUS: &str = "(own => own.dataset.id ?? (own.matches('a, button') ? own.textContent : own.localName))\
    (document.activeElement)";

async fn tab_to(page: &Browser, wanted: &str) {
    for _ in 0..80 {
        page.press("\t").await;
        if page.eval(FOCUS).await == wanted {
            return;
        }
    }
    panic!("Tab does not reach {wanted}");
}

#[tokio::test]
async fn the_focus_stays_through_every_step_and_every_edit() {
    let Estate { page, site, .. } = &Estate::open(&[]).await;
    tab_to(page, "input").await;
    page.press("/api/r1").await;
    page.until(".position", &["1–40 of 100"]).await;
    tab_to(page, "Next").await;
    page.press("\n\n\n").await;
    page.until(".position", &["81–100 of 100"]).await;
    assert_eq!(page.eval(FOCUS).await, "Next");

    tab_to(page, "HTTPRoute default/r183").await;
    site.apply("others", [route("a", "/api/r1/a", "app")]);
    page.until(".position", &["81–101 of 101"]).await;
    assert_eq!(page.eval(FOCUS).await, "HTTPRoute default/r183");
    page.press("\n").await;
    page.until_eval(ROUTES, ["default/r183"]).await;
    assert_eq!(page.eval(FOCUS).await, "HTTPRoute default/r183");

    page.until(".rule", &["Explain"]).await;
    tab_to(page, "Explain").await;
    page.press("\n").await;
    page.until("dl", &["forwarded to"]).await;
    page.press("\t").await;
    assert_eq!(page.eval(FOCUS).await, "select");
    page.back().await;
    page.until_eval(FOCUS, "Explain").await;
    tab_to(page, "Show all").await;
    page.press("\n").await;
    page.until(".position", &["81–101 of 101"]).await;
    assert_eq!(page.eval(FOCUS).await, "HTTPRoute default/r183");

    tab_to(page, "resources").await;
    page.press("\n").await;
    page.until("tbody", &["http/8080/v2"]).await;
    assert_eq!(page.eval(FOCUS).await, "resources");
    tab_to(page, "http/8080/v2").await;
    page.press("\n").await;
    page.until("pre", &["r000"]).await;
    site.apply("others", [route("a", "/edited", "app")]);
    page.until("pre", &["/edited"]).await;
    assert_eq!((page.eval(FOCUS).await, page.errors().await), (json!("http/8080/v2"), json!([])));
}
