//! IPv4, IPv6 or both, as the variable `FAMILIES` has set the cluster up.

use e2e::Client;

use crate::app::{ECHO, GATEWAY, OF_WEB, ROUTE, ip, until_status};
use crate::harness::{items, shared};

#[tokio::test]
async fn a_gateway_serves_and_is_watched_in_each_family_of_the_cluster() {
    let namespace = shared("families").await;
    let families = std::env::var("FAMILIES").unwrap_or("ipv4".into());
    namespace.apply(&[GATEWAY, ROUTE, ECHO].concat()).await;
    let gateway = namespace.until_condition("gateway/web", "Programmed", "True").await;
    let addresses: Vec<_> = items(&gateway["status"]["addresses"]).iter().map(|own| ip(&own["value"])).collect();
    let served: Vec<_> = addresses.iter().map(|own| if own.is_ipv4() { "ipv4" } else { "ipv6" }).collect();
    assert_eq!(served.join(" "), families);
    for address in addresses {
        until_status(&Client::new((address, 80).into()), "/", 200).await;
    }
    let pods = namespace.get(&format!("pods {OF_WEB}")).await;
    let own = items(&pods["items"][0]["status"]["podIPs"]);
    assert_eq!(own.len(), served.len());
    for address in own {
        until_status(&Client::new((ip(&address["ip"]), 19002).into()), "/metrics", 200).await;
    }
}
