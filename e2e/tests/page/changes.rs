//! A change with more names than a row shows.

use e2e::manifest::*;
use serde_json::json;

use crate::Estate;

const ADDED: usize = 300;

#[tokio::test]
async fn all_of_a_large_change_can_be_shown_and_searched() {
    let Estate { page, site, .. } = &Estate::open(&[]).await;
    let names = || (0..ADDED).map(|n| format!("new{n:03}"));
    site.apply("others", names().map(|name| route(&name, &format!("/{name}"), "app")));
    page.click("changes").await;
    let causes = "tbody tr:first-child td:nth-child(3)";
    page.until(causes, &[&format!("and {} more", ADDED - 6)]).await;
    let shown = page.texts(causes).await.concat();
    let hidden = names().rfind(|name| !shown.contains(name)).unwrap();

    page.write("input", &hidden).await;
    page.until(".position", &["1–1 of 1"]).await;
    assert_eq!(page.texts(".found").await, [format!("HTTPRoute default/{hidden} applied")]);
    page.screenshot("changes-found").await;

    page.click("Show all").await;
    page.until(causes, &names().collect::<Vec<_>>().iter().map(String::as_str).collect::<Vec<_>>()).await;
    page.click("Show fewer").await;
    page.until(causes, &[&format!("and {} more", ADDED - 6)]).await;
    assert_eq!(page.errors().await, json!([]));
}
