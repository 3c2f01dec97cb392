//! One Ingress on one host, and its paths there.

use super::{
    Class, Made, Member, Surroundings,
    annotations::{self, Annotations, pointer},
    canary::Canary,
    claims, differs, is_for,
    wishes::Wishes,
};
use crate::{
    api::{
        Kind, Manifest, Problem,
        ingress::{Backend, Ingress, PathType, ServiceBackend},
        reason,
    },
    model::Hostname,
};
use std::sync::Arc;

/// A member, as far as it has been read.
pub struct Party<'a> {
    pub ingress: &'a Manifest<Ingress>,
    pub class: &'a Class,
    pub wishes: Wishes<'a>,
    pub canary: Option<Canary>,
    /// Why its paths must answer 500.
    pub closed: Option<Arc<Problem>>,
    /// Whether it has a rule for the host, and not just a certificate or a default backend.
    pub claims: bool,
}

/// One path of one party.
#[derive(Clone)]
pub struct Path<'a> {
    pub party: usize,
    pub pointer: String,
    pub text: &'a str,
    pub r#type: PathType,
    /// None for the one that keeps a host's other requests from wider hosts.
    pub backend: Option<&'a ServiceBackend>,
    pub canary: Option<(usize, &'a ServiceBackend)>,
    pub closed: Option<Arc<Problem>>,
}

impl<'a> Party<'a> {
    pub fn read((ingress, class): &'a Member, host: &Hostname, around: &dyn Surroundings) -> (Self, Annotations<'a>) {
        let mut annotations = Annotations::of(&ingress.spec);
        let spec = &ingress.spec.spec;
        let is_default = host.is_any() && spec.default_backend.is_some() && !class.is_nginx;
        let (canary, claims) = (Canary::read(&mut annotations), claims(&ingress.spec, host));
        let wishes = match canary {
            _ if !claims && !is_default => {
                annotations.ignore("");
                Wishes::default()
            }
            Some(_) => Wishes::of_canary(&mut annotations),
            None => Wishes::read(&mut annotations, (ingress.name(), class), host, around),
        };
        (Self { ingress, class, wishes, canary, closed: None, claims }, annotations)
    }

    /// Those of its class and of its annotations that bind one of its paths.
    pub fn policies(&self, path: &str) -> impl Iterator<Item = &Made> {
        let is_open = self.class.never_authenticated.iter().any(|start| path.starts_with(start));
        self.wishes.policies(self.class).filter(move |own| !(is_open && (own.sets("external") || own.sets("basic"))))
    }

    pub fn is_main(&self) -> bool {
        self.claims && self.canary.is_none()
    }

    /// In ingress-nginx any `tls` turns HTTPS on for all hosts of the Ingress's rules, if only with the default certificate.
    pub fn has_tls(&self, host: &Hostname) -> bool {
        let entries = &self.ingress.spec.spec.tls;
        let is_listed = |name: Hostname| entries.iter().any(|entry| entry.hosts.iter().any(|own| is_for(own, &name)));
        match self.class.is_nginx {
            true => self.claims && !entries.is_empty(),
            false if host.is_any() => !entries.is_empty(),
            false => host.widening().take(2).any(is_listed) || entries.iter().any(|entry| entry.hosts.is_empty()),
        }
    }

    pub fn read_satisfy(&self, annotations: &mut Annotations) {
        let guards = self.wishes.policies(self.class).filter(|own| own.key.kind == Kind::AuthPolicy).count();
        if annotations.text("satisfy") == Some("any") && guards > 1 {
            annotations.differs("satisfy", "a request must pass every guard, and not just one");
        }
    }

    /// Its paths on the host.
    pub fn paths(&self, party: usize, host: &Hostname, problems: &mut Vec<Problem>) -> Vec<Path<'a>> {
        let rules = self.ingress.spec.spec.rules.iter().enumerate().filter(|(_, rule)| is_for(&rule.host, host));
        let all =
            rules.flat_map(|(rule, own)| own.http.paths.iter().enumerate().map(move |(at, path)| (rule, at, path)));
        let paths = all.filter_map(|(rule, at, own)| {
            let path = Path::new(party, format!("/spec/rules/{rule}/http/paths/{at}"), &own.backend, problems)?;
            Some(Path { text: if own.path.is_empty() { "/" } else { &own.path }, r#type: own.path_type, ..path })
        });
        paths.collect()
    }

    /// Its `defaultBackend`. In ingress-nginx that is for unknown hosts only where the Ingress has no rules.
    pub fn default_path(&self, party: usize, host: &Hostname, problems: &mut Vec<Problem>) -> Option<Path<'a>> {
        let backend = self.ingress.spec.spec.default_backend.as_ref();
        let backend = backend.filter(|_| self.claims || host.is_any() && !self.class.is_nginx)?;
        Path::new(party, "/spec/defaultBackend".into(), backend, problems)
    }
}

impl<'a> Path<'a> {
    pub fn root(party: usize, pointer: String, backend: Option<&'a ServiceBackend>) -> Self {
        Self { party, pointer, text: "/", r#type: PathType::Prefix, backend, canary: None, closed: None }
    }

    pub fn new(party: usize, pointer: String, backend: &'a Backend, problems: &mut Vec<Problem>) -> Option<Self> {
        problems.extend(
            backend.service.is_none().then(|| differs(&pointer, "it has no effect: its backend is no Service")),
        );
        Some(Self::root(party, pointer, Some(backend.service.as_ref()?)))
    }

    pub fn is_default(&self) -> bool {
        !self.pointer.contains("/paths/")
    }

    /// Paths with the same one take the same requests.
    pub fn claim(&self) -> (&'a str, PathType) {
        match self.r#type {
            PathType::Exact => (self.text, self.r#type),
            _ if self.text == "/" => ("", PathType::Prefix),
            PathType::Prefix => (self.text.trim_end_matches('/'), self.r#type),
            PathType::ImplementationSpecific => (self.text, self.r#type),
        }
    }
}

/// A canary's requests pass only the guards of its main Ingress. So it is closed, and gets none, if it has any other.
pub fn why_canary_is_closed(canary: &Party, main: &Party, path: &str, around: &dyn Surroundings) -> Option<Problem> {
    if let Some(problem) = &canary.closed {
        return Some(Problem::clone(problem));
    }
    let closed = |at: &str, guard: &str, remedy: &str| {
        let message = format!("the canary gets no requests, for they would not pass {guard}");
        Problem::new(reason::CLOSED, at, message, format!("{remedy} {}", main.ingress.key))
    };
    let shared = around.policies(main.ingress.name());
    if let Some(policy) = around.policies(canary.ingress.name()).iter().find(|own| !shared.contains(own)) {
        return Some(closed("/spec", &policy.to_string(), "have that policy target"));
    }
    let is_main_s_too = |own: &Made| main.policies(path).any(|other| other.spec == own.spec);
    let mut of_class = canary.class.made.iter().filter(|own| own.key.kind == Kind::AuthPolicy);
    if canary.class != main.class && !of_class.all(is_main_s_too) {
        return Some(closed("/spec/ingressClassName", "the guards of its class", "give it the class of"));
    }
    let is_beside = canary.ingress.name().namespace == main.ingress.name().namespace;
    let is_main_s_too = |own: &(&str, &str)| {
        let is_local_secret = own.0.ends_with("-secret") && !own.1.contains('/');
        annotations::guards(&main.ingress.spec).any(|other| other == *own) && (is_beside || !is_local_secret)
    };
    let (key, _) = annotations::guards(&canary.ingress.spec).find(|own| !is_main_s_too(own))?;
    Some(closed(&pointer(key), "this annotation", "remove it, or put the same on"))
}
