//! Checks on users' text, for what a proxy would refuse or HTTP cannot carry.

use std::net::IpAddr;

use http::HeaderName;
use ipnet::IpNet;

use super::{Duration, Problem, filter::Cors};

/// Gateway API's bound on a header's name.
const MAX_NAME: usize = 256;

pub fn short(name: &str, at: &str) -> Result<(), Problem> {
    (name.len() <= MAX_NAME)
        .then_some(())
        .ok_or_else(|| Problem::invalid(at, "the name is too long", format!("use at most {MAX_NAME} characters")))
}

pub fn header_name(name: &str, at: &str) -> Result<(), Problem> {
    short(name, at)?;
    HeaderName::try_from(name)
        .map(drop)
        .map_err(|_| Problem::invalid(at, format!("{name:?} is no header name"), "use letters, digits and hyphens"))
}

/// A header that a proxy sets, adds or removes.
pub fn modified_header(name: &str, at: &str) -> Result<(), Problem> {
    if name.eq_ignore_ascii_case("host") {
        return Err(Problem::invalid(at, "Envoy forbids changes to Host", "use the hostname of a URLRewrite filter"));
    }
    header_name(name, at)
}

/// The message leaves the value out, since it may be a credential.
pub fn header_value(value: &str, at: &str) -> Result<(), Problem> {
    if value.chars().any(|c| c.is_ascii_control() && c != '\t') {
        let remedy = "remove it; a YAML block such as | ends in one, unless written |-";
        return Err(Problem::invalid(at, "the value holds a line break or another control character", remedy));
    }
    Ok(())
}

pub fn is_visible(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}

pub fn visible(text: &str, at: &str) -> Result<(), Problem> {
    short(text, at)?;
    is_visible(text).then_some(()).ok_or_else(|| {
        Problem::invalid(
            at,
            format!("{text:?} is no name"),
            "use ASCII letters, digits and punctuation, without spaces",
        )
    })
}

pub fn path(path: &str, at: &str) -> Result<(), Problem> {
    (path.starts_with('/') && is_visible(path) && !path.contains(['?', '#'])).then_some(()).ok_or_else(|| {
        let remedy = "start it with a slash, and percent-encode spaces, ?, # and what is not ASCII";
        Problem::invalid(at, format!("{path:?} is no path"), remedy)
    })
}

/// A range, or one address.
pub fn range(text: &str, at: &str) -> Result<IpNet, Problem> {
    let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    range.map(|range: IpNet| range.trunc()).map_err(|_| {
        Problem::invalid(at, format!("{text:?} is no address range"), "write it like 10.0.0.0/8 or 2001:db8::/32")
    })
}

pub fn ranges(texts: &[String], at: &str) -> Result<Vec<IpNet>, Problem> {
    texts.iter().enumerate().map(|(index, text)| range(text, &format!("{at}/{index}"))).collect()
}

pub fn at_least(duration: Duration, millis: u64, at: &str) -> Result<(), Problem> {
    (duration.millis >= millis).then_some(()).ok_or_else(|| {
        Problem::invalid(at, format!("{duration} is too short"), format!("give {} or more", Duration { millis }))
    })
}

/// Durations by their fields below `at`.
pub fn positive(durations: &[(&str, Duration)], at: &str) -> Result<(), Problem> {
    durations.iter().try_for_each(|(field, duration)| at_least(*duration, 1, &format!("{at}/{field}")))
}

/// An address or a DNS name. In a cluster, none that plainly means the proxy's own pod or node.
pub fn host(host: &str, in_cluster: bool, at: &str) -> Result<(), Problem> {
    if is_local(host, at)? && in_cluster {
        let message = format!("{host} is a loopback or link-local address, which a cluster's proxies may not use");
        return Err(Problem::invalid(at, message, "use a Service, or a routable address"));
    }
    Ok(())
}

/// Whether the host is the proxy's own machine or link; a problem if it is no host at all.
pub fn is_local(host: &str, at: &str) -> Result<bool, Problem> {
    Ok(match host.parse() {
        Ok(address) => is_local_address(address),
        Err(_) => {
            let labels: Vec<&str> = host.strip_suffix('.').unwrap_or(host).split('.').collect();
            let is_label = |label: &&str| {
                (1..64).contains(&label.len()) && label.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c))
            };
            let last = labels[labels.len() - 1].to_ascii_lowercase();
            // Resolvers take the likes of `127.1` and `0x7f000001` for addresses.
            if !labels.iter().all(is_label) || last.starts_with("0x") || last.bytes().all(|c| c.is_ascii_digit()) {
                let message = format!("{host:?} is neither an IP address nor a DNS name");
                return Err(Problem::invalid(
                    at,
                    message,
                    "write the host alone, without a scheme, brackets or a port",
                ));
            }
            last == "localhost"
        }
    })
}

pub fn is_local_address(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => address.is_loopback() || address.is_link_local() || address.is_unspecified(),
        IpAddr::V6(address) => address.is_loopback() || address.is_unicast_link_local() || address.is_unspecified(),
    }
}

/// A list at `at`, each of whose items must pass a check.
pub fn each(items: &[String], at: &str, check: impl Fn(&str, &str) -> Result<(), Problem>) -> Result<(), Problem> {
    items.iter().enumerate().try_for_each(|(index, item)| check(item, &format!("{at}/{index}")))
}

pub fn origin(origin: &str, at: &str) -> Result<(), Problem> {
    let host = origin.split_once("://").map(|(_, host)| host);
    (is_visible(origin) && host.is_some_and(|host| !host.is_empty() && !host.contains('/'))).then_some(()).ok_or_else(
        || {
            Problem::invalid(
                at,
                format!("{origin:?} is no origin"),
                "write it like https://app.example.com, without a path",
            )
        },
    )
}

pub fn cors(cors: &Cors, at: &str) -> Result<(), Problem> {
    each(
        &cors.allow_origins,
        &format!("{at}/allowOrigins"),
        |own, at| if own == "*" { Ok(()) } else { origin(own, at) },
    )?;
    each(&cors.allow_methods, &format!("{at}/allowMethods"), visible)?;
    each(&cors.allow_headers, &format!("{at}/allowHeaders"), header_name)?;
    each(&cors.expose_headers, &format!("{at}/exposeHeaders"), header_name)
}
