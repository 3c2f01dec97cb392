//! The debug page of a replica, through a port-forward.

use std::net::Ipv4Addr;

use e2e::{Browser, Site};

use crate::app::{GATEWAY, ip, name};
use crate::controller::{DebugPort, replicas};
use crate::harness::exclusive;

#[tokio::test]
async fn the_page_finds_a_route_of_the_cluster_and_shows_its_pod() {
    // Chromium ends its requests when the machine's interfaces change, as they do for each pod of another test.
    let namespace = exclusive("page").await;
    namespace.serve_echo(GATEWAY).await;
    let pod = ip(&namespace.get("pods --selector app=echo").await["items"][0]["status"]["podIP"]);
    let (port, site) = (DebugPort::of(name(&replicas().await[0])).await, Site::at(Ipv4Addr::LOCALHOST.into()).unwrap());
    let page = Browser::open(&site, &format!("http://{}/", port.address)).await;
    page.until("main", &["page/web"]).await;
    page.write("input", "page/echo").await;
    page.click("page/echo").await;
    page.until(".rule", &["prefix /", "Service page/echo:80", &format!("{pod}:3000")]).await;
    assert_eq!(page.errors().await, serde_json::json!([]));
}
