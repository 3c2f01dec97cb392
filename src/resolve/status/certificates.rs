//! What is wrong with a certificate that is served all the same: its dates, or its names.

use crate::{
    api::Problem,
    model::Hostname,
    resolve::{Resolver, certificates::Phase, listener::Listener, tls::Presented},
};

pub fn of_listener(db: &Resolver, listener: &Listener, presented: &[Presented]) -> Vec<Problem> {
    presented.iter().flat_map(|own| [dates(own), names(db, listener, own)]).flatten().collect()
}

/// Why no client accepts a listener, if each of its certificates is out of date or for another host than its own.
pub fn distrusted(listener: &Listener, presented: &[Presented]) -> Option<Problem> {
    let fault = |own: &Presented| match own.phase {
        Phase::Expired | Phase::NotYetValid => dates(own),
        _ if listener.hostname.is_any() || covers(own, &listener.hostname) => None,
        _ => Some(not_covered(own, &listener.hostname.to_string())),
    };
    presented.iter().map(fault).collect::<Option<Vec<_>>>()?.into_iter().next()
}

pub fn dates(Presented { key, at, pair, phase }: &Presented) -> Option<Problem> {
    let problem = |reason, what, remedy| Problem::new(reason, at, format!("the certificate of {key} {what}"), remedy);
    let (start, end) = (pair.not_before, pair.not_after);
    match phase {
        Phase::Valid => None,
        Phase::Expired => Some(problem("Expired", format!("expired at {end}"), "renew it")),
        Phase::ExpiresSoon => {
            Some(problem("ExpiresSoon", format!("expires at {end}"), "see that it is renewed by then").warning())
        }
        Phase::NotYetValid => {
            Some(problem("NotYetValid", format!("is not valid before {start}"), "check its issuer's clock").warning())
        }
    }
}

/// A listener without a hostname has those of its routes.
fn names(db: &Resolver, listener: &Listener, presented: &Presented) -> Option<Problem> {
    let is_covered = |host: &Hostname| covers(presented, host);
    let hosts = if listener.hostname.is_any() {
        let routes = db.attached_routes.keys(&(listener.owner.clone(), listener.name.clone()));
        let mut attachments = routes.iter().filter_map(|route| db.attachments.get(route));
        let is_used = routes.is_empty() || attachments.any(|own| own.hostnames.iter().any(is_covered));
        (!is_used).then(|| "any hostname of the listener's routes".to_owned())?
    } else {
        (!is_covered(&listener.hostname)).then(|| listener.hostname.to_string())?
    };
    Some(not_covered(presented, &hosts))
}

/// Of one that is served for one name.
pub fn faults(presented: &Presented, host: &Hostname) -> impl Iterator<Item = Problem> + use<> {
    dates(presented).into_iter().chain((!covers(presented, host)).then(|| not_covered(presented, host.as_str())))
}

pub fn covers(presented: &Presented, host: &Hostname) -> bool {
    host.is_any() || presented.pair.names.iter().any(|name| vouches(name, host.as_str()))
}

fn not_covered(Presented { key, at, pair, .. }: &Presented, hosts: &str) -> Problem {
    let names = match &pair.names[..] {
        [] => "has no DNS name among its subject alternative names".to_owned(),
        [name] => format!("is for {name:?}"),
        [name, others @ ..] => format!("is for {name:?} and {} more", others.len()),
    };
    let message = format!("the certificate of {key} {names}, and so does not cover {hosts}");
    Problem::new("HostnameNotCovered", at, message, "use a certificate that names the host").warning()
}

/// Whether a certificate's name is good for a host, or for any one under a wildcard. A certificate's `*` stands for one
/// label, and a listener's for several.
fn vouches(name: &str, host: &str) -> bool {
    match (name.strip_prefix("*."), host.strip_prefix('*')) {
        (_, Some(suffix)) => name.ends_with(suffix),
        (Some(domain), None) => host.split_once('.').is_some_and(|(_, rest)| rest == domain),
        (None, None) => name == host,
    }
}

#[cfg(test)]
mod tests {
    use super::vouches;

    #[test]
    fn a_certificates_wildcard_stands_for_one_label() {
        for (name, host) in [("*.a.test", "x.a.test"), ("*.a.test", "*.a.test"), ("x.y.a.test", "*.a.test")] {
            assert!(vouches(name, host), "{name} {host}");
        }
        let strangers =
            [("*.a.test", "a.test"), ("*.a.test", "x.y.a.test"), ("*.a.test", "*.y.a.test"), ("a.test", "*.a.test")];
        for (name, host) in strangers {
            assert!(!vouches(name, host), "{name} {host}");
        }
    }
}
