//! Served or converted, Ingresses route as nginx's locations would.

use e2e::{BackendBuilder, Site, ingress};
use regex::Regex;

use super::Dice;
use crate::ingress::{Way, prepare};

const SERVICES: [&str; 6] = ["s0", "s1", "s2", "s3", "s4", "s5"];
const PLAIN: [&str; 8] = ["/", "/a", "/a/", "/ab", "/a/b", "/a/b/c", "/b", "/B/a"];
const PATTERNS: [&str; 7] = ["/a(/|$)(.*)", "/(a|b)/(.*)", "/a/[0-9]+", "/.*/c$", "/b?a", "/(.*)", "/a.b"];
const SENT: [&str; 14] =
    ["/", "/a", "/A", "/a/", "/ab", "/abc", "/a/b", "/a/b/", "/a/bc", "/a/b/c", "/a/1", "/b", "/B/a", "/b/c"];

struct Path {
    text: &'static str,
    r#type: &'static str,
    is_regex: bool,
    service: &'static str,
}

#[tokio::test]
async fn served_and_converted_ingresses_route_as_nginx_does() {
    let mut dice = Dice::seeded();
    let hosts: Vec<Vec<Path>> = (0..60).map(|_| paths(&mut dice)).collect();
    let manifests = |(host, paths): (usize, &Vec<Path>)| {
        let one = |(n, path): (usize, &Path)| {
            let line = format!("h{host}.test{} {} {}", path.text, path.r#type, path.service);
            ingress(&format!("h{host}-{n}"), &format!("use-regex: {}", path.is_regex), &[&line], "")
        };
        paths.iter().enumerate().map(one).collect::<Vec<_>>()
    };
    for way in [Way::Served, Way::Converted] {
        let site = Site::new();
        let _servers = site.services(SERVICES, BackendBuilder::http);
        prepare(
            &site,
            way,
            hosts.iter().enumerate().flat_map(manifests).chain([ingress("any", "", &["/ Prefix s0"], "")]),
        )
        .await;
        let _running = site.start().await;
        let (mut connection, mut routed) = (site.http().connect().await.unwrap(), 0);
        for (host, paths) in hosts.iter().enumerate() {
            for sent in SENT {
                let reply = connection.send(&site.http().host(&format!("h{host}.test")).get(sent)).await.unwrap();
                let written: Vec<_> = paths.iter().map(|path| (path.text, path.r#type, path.is_regex)).collect();
                assert_eq!(reply.outcome(), nginx(paths, sent).unwrap_or("404"), "{way:?}: {sent} among {written:?}");
                routed += usize::from(reply.backend().is_some());
            }
        }
        assert!(routed > 200, "only {routed} requests met a path");
    }
}

/// No two have the same text but for a final slash, which nginx refuses or settles by chance.
fn paths(dice: &mut Dice) -> Vec<Path> {
    let (mut all, may_have_regex) = (Vec::<Path>::new(), dice.one_in(2));
    for service in SERVICES {
        let is_regex = may_have_regex && dice.one_in(2);
        let text = if is_regex && dice.one_in(2) { dice.pick(&PATTERNS) } else { dice.pick(&PLAIN) };
        let r#type = dice.pick(&["Exact", "Prefix", "Prefix", "ImplementationSpecific"]);
        // For this one, nginx redirects the path without the slash, where the specification serves it.
        let is_odd = text == "/a/" && r#type == "Prefix";
        if !is_odd && all.iter().all(|other| other.text.trim_end_matches('/') != text.trim_end_matches('/')) {
            all.push(Path { text, r#type, is_regex, service });
        }
    }
    all
}

/// By `updateServerLocations` and `buildLocation` of ingress-nginx, and nginx's rules for choosing a location.
fn nginx(paths: &[Path], sent: &str) -> Option<&'static str> {
    let mut locations = Vec::new();
    for path in paths {
        let is_split = path.r#type == "Prefix" && !path.is_regex && path.text != "/";
        locations.extend(is_split.then(|| (format!("{}/", path.text), false, path.service)));
        locations.push((path.text.to_owned(), is_split || path.r#type == "Exact", path.service));
    }
    locations.sort_by_key(|(text, ..)| std::cmp::Reverse((text.len(), text.clone())));
    let found = if paths.iter().any(|path| path.is_regex) {
        locations.iter().find(|(text, ..)| Regex::new(&format!("(?i)^{text}")).unwrap().is_match(sent))
    } else {
        let exact = locations.iter().find(|(text, is_exact, _)| *is_exact && text == sent);
        exact.or_else(|| locations.iter().find(|(text, is_exact, _)| !is_exact && sent.starts_with(text)))
    };
    found.map(|(.., service)| *service)
}
