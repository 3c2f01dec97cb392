//! What the reader keeps while the configuration changes, and what the page says while the server does not answer.

use std::time::{Duration, Instant};

use e2e::{Browser, manifest::*};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{Estate, hosted};

/// The selected text, and how far below the window's top it is.
const SELECTION: &str =
    "[getSelection().toString(), Math.round(getSelection().getRangeAt(0).getBoundingClientRect().top)]";

/// Scrolls to the last element of a selector that holds a text, and selects what it holds.
async fn select(page: &Browser, selector: &str, text: &str) -> Value {
    page.until(selector, &[text]).await;
    let found =
        format!("[...document.querySelectorAll('{selector}')].findLast(own => own.textContent.includes('{text}'))");
    let steps = "own.scrollIntoView({block: 'center'}), getSelection().selectAllChildren(own)";
    page.eval(&format!("(own => ({steps}))({found})")).await;
    let selection = page.eval(SELECTION).await;
    assert!(selection[0].as_str().unwrap().contains(text), "{selection}");
    selection
}

#[tokio::test]
async fn an_unrelated_edit_keeps_the_scroll_and_the_selection() {
    let broken: Vec<_> = (0..60).map(|n| route(&format!("x{n:02}"), &format!("/x{n}"), "absent")).collect();
    let Estate { page, site, .. } = &Estate::open(&[]).await;
    let before = select(page, ".node strong", "default/r025").await;
    site.apply("one", [hosted("a1", "a1.example.com", "/")]);
    page.until(".node", &["default/a1"]).await;
    assert_eq!(page.eval(SELECTION).await, before);

    page.click("default/r025").await;
    let before = select(page, ".rule code", "prefix /api/r025").await;
    site.apply("two", [hosted("a2", "a2.example.com", "/")]);
    page.until(".headings", &["302"]).await;
    assert_eq!(page.eval(SELECTION).await, before);

    page.click("Explain").await;
    let before = select(page, "dd strong", "Backend default/app").await;
    site.apply("base", [gateway(), object("Backend", "app", "endpoints: [{address: 127.0.0.1, port: 2}]")]);
    page.until("dl", &["127.0.0.1:2"]).await;
    assert_eq!(page.eval(SELECTION).await, before);

    page.click("resources").await;
    page.write("input", "r002").await;
    page.click("http/8080/v2").await;
    let before = select(page, "pre mark", "/api/r002").await;
    assert!(page.eval("document.querySelector('pre').scrollTop").await.as_f64().unwrap() > 0.0);
    let version = page.eval("document.querySelector('.content code').textContent").await;
    site.apply("three", [hosted("a3", "a3.example.com", "/")]);
    page.until_eval(&format!("document.querySelector('.content code').textContent != {version}"), true).await;
    assert_eq!(page.eval(SELECTION).await, before);

    site.apply("others", broken);
    page.click("problems").await;
    let before = select(page, "td", "HTTPRoute default/x40").await;
    site.apply("four", [route("a4", "/a4", "absent")]);
    page.until("tbody", &["default/a4"]).await;
    assert_eq!(page.eval(SELECTION).await, before);

    page.click("changes").await;
    page.click("Show all").await;
    let before = select(page, "td div", "HTTPRoute default/a1 applied").await;
    site.apply("five", [hosted("a5", "a5.example.com", "/")]);
    page.until("tbody", &["default/a5"]).await;
    assert_eq!((page.eval(SELECTION).await, page.errors().await), (before, json!([])));
}

#[tokio::test]
async fn the_banner_stays_in_view_through_a_hang_and_goes_at_once_after_it() {
    let Estate { page, chancery, site } = &Estate::open(&[]).await;
    let before = select(page, ".node strong", "default/r025").await;
    let stopped = page.eval("Date.now()").await;
    chancery.process.signal(Signal::STOP);
    page.until("#alert", &["The server has been unreachable since"]).await;
    page.screenshot("unreachable").await;
    assert_eq!((page.tops("#alert").await, page.eval(SELECTION).await), (vec![0.0], before));
    let banner = page.texts("#alert").await;
    let since = r"new Date(document.querySelector('#alert').textContent.match(/since (.*?)\./)[1])";
    let lag = page.eval(&format!("{since} - {stopped}")).await.as_f64().unwrap();
    assert!(lag.abs() < 4000.0, "{banner:?} is {lag} ms off");

    page.write("input", "default/r29").await;
    page.until(".position", &["1–10 of 10"]).await;
    site.apply("others", [hosted("r29x", "late.example.com", "/")]);
    page.until_eval(&format!("Date.now() - {stopped} > 31000"), true).await;
    assert_eq!(page.texts("#alert").await, banner);

    chancery.process.signal(Signal::CONT);
    let resumed = Instant::now();
    page.until_eval("document.querySelector('#alert').hidden", true).await;
    page.until(".node", &["default/r29x"]).await;
    assert!(resumed.elapsed() < Duration::from_secs(10), "{:?}", resumed.elapsed());
}

#[tokio::test]
async fn an_answer_outlasts_the_server_and_a_question_asked_meanwhile_is_answered_after() {
    let mut estate = Estate::open(&[]).await;
    let page = &estate.page;
    page.click("default/r007").await;
    page.until(".rule", &["prefix /api/r007"]).await;
    estate.chancery.process.kill().await;
    page.until("#alert", &["unreachable since"]).await;
    assert!(page.texts(".rule").await.concat().contains("prefix /api/r007"));
    page.click("Explain").await;
    page.until("p.bad", &["the server did not answer"]).await;
    estate.chancery.restart().await;
    page.until("#alert[hidden] + main", &["HTTPRoute default/r007"]).await;
}
