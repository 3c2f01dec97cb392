//! The Ingresses of one class, merged by host. They come oldest first, and the first to claim something keeps it.

use std::collections::BTreeMap;

use super::{
    annotations::nginx_pointer,
    canary::Canary,
    differs,
    ingress::{Backend, Ingress, Path},
    left_behind,
    path::Pattern,
    unguarded,
};
use crate::{
    api::{Name, Problem},
    model::Hostname,
};

pub type Hosts<'a> = BTreeMap<Hostname, Host<'a>>;
type Problems = Vec<(usize, Problem)>;

#[derive(Default)]
pub struct Host<'a> {
    /// It serves every Ingress on the host, whichever of them names it.
    pub certificate: Option<&'a Name>,
    pub served: Vec<Served<'a>>,
    regex: bool,
}

pub struct Served<'a> {
    pub ingress: &'a Ingress,
    pub pattern: &'a Pattern,
    pub path: &'a Path,
    pub canary: Option<(&'a Canary, &'a Backend)>,
}

pub fn hosts<'a>(ingresses: &'a [Ingress], problems: &mut Problems) -> Hosts<'a> {
    let mut hosts = Hosts::new();
    let mains = || ingresses.iter().filter(|ingress| ingress.canary.is_none());
    for ingress in mains() {
        for (name, certificate) in &ingress.hosts {
            hosts.entry(name.clone()).or_default().join(ingress, certificate.as_ref(), problems);
        }
    }
    let mut paths: Vec<_> = mains().flat_map(|ingress| ingress.paths.iter().map(move |path| (ingress, path))).collect();
    // An Ingress that is nothing but a default backend has the better claim to unknown hosts.
    paths.sort_by_key(|(ingress, path)| (path.is_default, path.is_default && ingress.hosts.len() > 1));
    for &(ingress, path) in &paths {
        hosts.entry(path.host.clone()).or_default().serve(ingress, path, problems);
    }
    for ingress in ingresses {
        let Some(canary) = &ingress.canary else { continue };
        problems.extend(ingress.paths.iter().filter_map(|path| Some((ingress.index, pair(&mut hosts, canary, path)?))));
    }
    for (ingress, path) in paths {
        let host = &hosts[&path.host];
        problems.extend(host.leak(ingress, path).map(|problem| (ingress.index, problem)));
    }
    for host in hosts.values().filter(|host| host.regex) {
        problems.extend(host.served.iter().filter_map(|served| Some((served.ingress.index, host.uncovered(served)?))));
    }
    for ingress in mains().filter(|ingress| ingress.settings.force_ssl_redirect) {
        if ingress.hosts.iter().any(|(name, _)| hosts[name].certificate.is_none()) {
            let (why, remedy) =
                ("a host has no certificate here", "redirect where TLS ends, or add the host to spec.tls");
            problems.push((ingress.index, left_behind(&nginx_pointer("force-ssl-redirect"), why, remedy)));
        }
    }
    hosts
}

impl<'a> Host<'a> {
    fn join(&mut self, ingress: &Ingress, certificate: Option<&'a Name>, problems: &mut Problems) {
        self.regex |= ingress.settings.regex;
        self.certificate = self.certificate.or(certificate);
        if let Some(first) = self.certificate.filter(|first| certificate.is_some_and(|own| own != *first)) {
            let why = format!("one of its hosts has the certificate {first} already");
            problems.push((ingress.index, left_behind("/spec/tls", &why, "")));
        }
    }

    fn serve(&mut self, ingress: &'a Ingress, path: &'a Path, problems: &mut Problems) {
        let Some(pattern) = &path.pattern else { return };
        match self.served.iter().find(|served| served.pattern.is_same(pattern)) {
            None => self.served.push(Served { ingress, pattern, path, canary: None }),
            Some(first) if path.is_default && !first.path.is_default => {}
            Some(first) if first.ingress.index == ingress.index && first.path.backend == path.backend => {}
            Some(first) => {
                let why = format!("Ingress {} has the same host and path", first.ingress.name());
                problems.push((ingress.index, left_behind(&path.pointer, &why, "")));
            }
        }
    }

    /// Whether requests that a guarded path no longer matches reach its Service by a path with another guard or none.
    fn leak(&self, ingress: &Ingress, path: &Path) -> Option<Problem> {
        let auth = Some(&ingress.settings.auth).filter(|auth| auth.guards() && !path.is_default)?;
        let takes_over = |other: &Served| match &path.pattern {
            None => true,
            Some(own) if own.is_same(other.pattern) => true,
            Some(own) => {
                // GRPCRoutes take only gRPC calls, and take them before any HTTPRoute.
                let yields = own.narrowed || self.regex || other.ingress.settings.grpc != ingress.settings.grpc;
                yields && !other.pattern.exact && own.value.starts_with(&other.pattern.value)
            }
        };
        let rivals = self.served.iter().filter(|other| other.path.backend == path.backend);
        let other = rivals.filter(|other| other.ingress.settings.auth != *auth).find(|other| takes_over(other))?;
        let message = format!(
            "requests that this guarded path matched in ingress-nginx could now reach Service {} through Ingress {}",
            path.backend.service,
            other.ingress.name()
        );
        Some(unguarded(&path.pointer, &message))
    }

    /// Whether a path now gets requests that a wider one took: among regular expressions, the longest text wins.
    fn uncovered(&self, own: &Served) -> Option<Problem> {
        let wider = self.served.iter().filter(|other| other.pattern.covers(own.pattern));
        let winner =
            wider.filter(|other| other.path.length >= own.path.length).max_by_key(|other| other.path.length)?;
        let (name, auth) = (winner.ingress.name(), &winner.ingress.settings.auth);
        let how = format!("in ingress-nginx, a wider path of Ingress {name} took its requests by its longer text");
        if auth.guards() && *auth != own.ingress.settings.auth {
            return Some(unguarded(&own.path.pointer, &format!("{how}, and guarded them")));
        }
        Some(differs(&own.path.pointer, &how, ""))
    }
}

/// Gives a canary's path to the main one that it stands beside, or says why not.
fn pair<'a>(hosts: &mut Hosts<'a>, canary: &'a Canary, path: &'a Path) -> Option<Problem> {
    let pattern = path.pattern.as_ref()?;
    let mut served = hosts.get_mut(&path.host).into_iter().flat_map(|host| &mut host.served);
    match served.find(|main| main.pattern.is_same(pattern) && main.path.is_default == path.is_default) {
        Some(Served { canary: free @ None, .. }) => {
            *free = Some((canary, &path.backend));
            None
        }
        Some(_) => Some(left_behind(&path.pointer, "the path has a canary already", "")),
        None => Some(left_behind(&path.pointer, "no main Ingress of its class has this host and path", "")),
    }
}
