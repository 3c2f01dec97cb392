//! The address holds the search, the choice and the question.

use e2e::Browser;
use serde_json::json;

use crate::{Estate, ROUTES};

const SEARCH: &str = "document.querySelector('main input').value";

/// Opens the page's address with nothing else of its state.
async fn send_on(page: &Browser) -> String {
    let address = page.eval("location.href").await.as_str().unwrap().to_owned();
    page.visit("about:blank").await;
    page.visit(&address).await;
    address
}

#[tokio::test]
async fn a_colleague_sees_the_same_from_the_address_alone() {
    let Estate { page, .. } = &Estate::open(&[]).await;
    page.write("input", "/api/r1").await;
    page.click("Next").await;
    send_on(page).await;
    page.until(".position", &["41–80 of 100"]).await;
    page.click("default/r150").await;
    send_on(page).await;
    page.until("aside", &["HTTPRoute default/r150", "prefix /api/r150"]).await;
    assert_eq!(page.eval(SEARCH).await, "/api/r1");

    page.click("resources").await;
    page.write("input", "r150").await;
    page.click("http/8080/v2").await;
    send_on(page).await;
    page.until("pre mark", &["/api/r150"]).await;

    page.click("explain").await;
    page.click("PUT").await;
    page.write("textarea", "X-One: a&b=c\nAuthorization: Bearer for-no-colleague").await;
    page.write("input", "http://ada:for-no-colleague@r150.example.com:8080/api/r150?a=1&b=%20\n").await;
    page.until("dl", &["HTTPRoute default/r150"]).await;
    page.until(".remark", &["leaves out the value of Authorization"]).await;
    let address = send_on(page).await;
    assert!(!address.contains("for-no-colleague"), "{address}");
    page.until("dl", &["HTTPRoute default/r150"]).await;
    let form = page.eval("[...document.querySelectorAll('select, input, textarea')].map(own => own.value)").await;
    assert_eq!(form, json!(["PUT", "http://r150.example.com:8080/api/r150?a=1&b=%20", "X-One: a&b=c\nAuthorization:"]));
    assert_eq!(page.errors().await, json!([]));
}

#[tokio::test]
async fn back_undoes_one_step_at_a_time() {
    let Estate { page, .. } = &Estate::open(&[]).await;
    page.write("input", "/api/r2").await;
    page.click("Next").await;
    page.until(".position", &["41–80 of 100"]).await;
    page.eval("document.querySelector('[data-id$=r270]').scrollIntoView({block: 'center'})").await;
    let scroll = page.eval("scrollY").await;
    page.click("default/r270").await;
    page.click("Explain").await;
    page.until("dl", &["HTTPRoute default/r270"]).await;
    page.write("input", "r007.example.com:8080/api/r007\n").await;
    page.until("dl", &["HTTPRoute default/r007"]).await;

    page.back().await;
    page.until("dl", &["HTTPRoute default/r270"]).await;
    assert_eq!(page.eval(SEARCH).await, "http://r270.example.com:8080/api/r270");
    page.back().await;
    page.until_eval(ROUTES, ["default/r270"]).await;
    page.back().await;
    page.until(".position", &["41–80 of 100"]).await;
    assert!(scroll.as_f64().unwrap() > 1000.0, "{scroll}");
    page.until_eval("scrollY", scroll).await;
    page.back().await;
    page.until(".position", &["1–40 of 100"]).await;
    page.back().await;
    page.until(".position", &["1–40 of 300"]).await;
    assert_eq!((page.eval(SEARCH).await, page.errors().await), (json!(""), json!([])));
}

#[tokio::test]
async fn an_address_that_is_stale_or_mangled_still_shows_the_routes() {
    let Estate { page, chancery, .. } = &Estate::open(&[]).await;
    page.visit(&format!("http://{}/#routes?chosen=HTTPRoute+default/gone&page=99", chancery.debug)).await;
    page.until("aside", &["HTTPRoute default/gone", "is not in the configuration"]).await;
    page.until(".position", &["281–300 of 300"]).await;
    page.visit(&format!("http://{}/#nothing?page=%ZZ&search=r123", chancery.debug)).await;
    page.until_eval(ROUTES, ["default/r123"]).await;
    assert_eq!(page.errors().await, json!([]));
}
