//! The rules of each path of a host.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    Made, Rank, Schemes, Share, Surroundings, Terms,
    annotations::{NGINX, pointer},
    backend::Port,
    location::Location,
    party::{self, Party, Path},
    redirect::{self, Steps},
    snippet::FIXED,
    tls::Handshake,
};
use crate::{
    api::{Key, Kind, Problem, ingress::ServiceBackend, reason},
    model::Hostname,
};

pub struct Writer<'a> {
    pub host: &'a Hostname,
    /// The host and its aliases.
    pub names: Arc<[Hostname]>,
    pub has_tls: bool,
    /// With the party that asks for it.
    pub handshake: Option<(usize, Handshake)>,
    pub parties: &'a [Party<'a>],
    pub around: &'a dyn Surroundings,
    pub shares: Vec<Share>,
}

/// A rule that is being written.
#[derive(Clone)]
struct Draft {
    party: usize,
    rule: Value,
    terms: Terms,
}

impl Writer<'_> {
    pub fn path(&mut self, location: &Location<Path>) {
        let (path, party) = (&location.path, &self.parties[location.path.party]);
        let mut draft = self.draft(path.party, &path.pointer, location.written(), location.rank);
        draft.terms.grpc = party.wishes.is_grpc.then(|| path.text.into());
        if !path.is_default() || !self.host.is_any() || party.wishes.force_ssl_redirect {
            self.redirect_to_https(path, &mut draft);
        }
        draft.terms.closed = path.closed.clone().or(party.closed.clone());
        match (&party.wishes.redirect, path.backend) {
            (_, None) => self.answer(draft, &redirect::not_found(), &path.pointer),
            (Some((steps, at)), _) => self.answer(draft, steps, at),
            (None, Some(backend)) => self.forward(location, backend, draft),
        }
    }

    pub fn app_root(&mut self, party: usize, steps: &Steps) {
        let (at, rank) = (pointer(&format!("{NGINX}app-root")), Rank { is_exact: true, length: 1, order: 1 });
        let draft = self.draft(party, &at, json!({"type": "Exact", "value": "/"}), rank);
        // Gateway API breaks a tie by the order of the rules.
        let own = self.shares[party].rules.len();
        self.answer(draft, steps, &at);
        self.shares[party].rules.rotate_left(own);
    }

    pub fn www(&mut self, party: usize, other: &Hostname) {
        let at = pointer(&format!("{NGINX}from-to-www-redirect"));
        let mut draft = self.draft(party, &at, json!({"type": "PathPrefix", "value": "/"}), Rank::default());
        draft.terms.hostnames = [other.clone()].into();
        let redirect = json!({"hostname": self.host.as_str(), "statusCode": self.parties[party].class.redirect_code});
        self.answer(draft, &redirect::filter(redirect), &at);
    }

    fn draft(&self, party: usize, pointer: &str, path: Value, rank: Rank) -> Draft {
        let serves_https = self.has_tls || self.handshake.is_some() || self.parties[party].class.is_nginx;
        let terms = Terms {
            pointer: pointer.into(),
            hostnames: self.names.clone(),
            schemes: if serves_https { Schemes::Both } else { Schemes::Http },
            rank,
            policies: Box::default(),
            grpc: None,
            passes_through: false,
            needs_own_listener: self.handshake.is_some(),
            closed: None,
        };
        let mut draft = Draft { party, rule: json!({"matches": [{"path": path}]}), terms };
        // Gateway API's wildcard stands for any number of labels.
        if let Some(domain) = self.host.as_str().strip_prefix("*.") {
            let one_label = format!(r"(?i)[^.]+\.{}\.?(?::[0-9]*)?", regex_syntax::escape(domain));
            draft.demand(json!({"type": "RegularExpression", "name": "host", "value": one_label}));
        }
        draft
    }

    /// Leaves the draft what is not redirected.
    fn redirect_to_https(&mut self, path: &Path, draft: &mut Draft) {
        let Party { class, wishes, .. } = &self.parties[path.party];
        let has_tls = self.has_tls && !self.host.is_any();
        let needs_tls = matches!(&self.handshake, Some((_, Handshake::Clients(own))) if !own.is_optional);
        let is_exempt = class.never_redirected.iter().any(|start| path.text.starts_with(start));
        if is_exempt || !(wishes.force_ssl_redirect || wishes.ssl_redirect && has_tls || needs_tls) {
            return;
        }
        let mut redirect = json!({"scheme": "https", "statusCode": class.redirect_code});
        let mut plain = draft.clone();
        if !needs_tls && (class.is_behind_a_proxy || !has_tls) {
            // TLS may have ended in front, and a proxy believes this header only from those that it trusts.
            plain.demand(json!({"name": "x-forwarded-proto", "value": "http"}));
        } else {
            (plain.terms.schemes, draft.terms.schemes) = (Schemes::Http, Schemes::Https);
        }
        if class.https_port != 443 && !class.is_behind_a_proxy {
            redirect["port"] = class.https_port.into();
        }
        self.answer(plain, &redirect::filter(redirect), &path.pointer);
    }

    /// As in nginx, such an answer passes no guard of the annotations.
    fn answer(&mut self, mut draft: Draft, steps: &Steps, at: &str) {
        draft.terms.policies = self.policy_of(draft.party, steps, at).into_iter().collect();
        if !steps.filters.is_empty() {
            draft.rule["filters"] = steps.filters.clone().into();
        }
        self.push(draft);
    }

    fn forward(&mut self, location: &Location<Path>, backend: &ServiceBackend, mut draft: Draft) {
        let (path, party) = (&location.path, &self.parties[location.path.party]);
        let target = party.wishes.rewrites(path.text).filter(|_| !path.is_default() && path.closed.is_none());
        let steps = target.map_or(Ok(Steps::default()), |target| redirect::rewrite(&location.pattern(), target));
        let steps = steps.unwrap_or_else(|why| {
            let message = format!("the path cannot be rewritten: {why}");
            let problem = Problem::new(reason::CLOSED, &path.pointer, message, "change the rewrite-target");
            self.shares[path.party].problems.push(problem.clone());
            draft.terms.closed = Some(Arc::new(problem));
            Steps::default()
        });
        let rewrite = self.policy_of(path.party, &steps, &pointer(&format!("{NGINX}rewrite-target")));
        draft.terms.policies = self.policies(path).into_iter().chain(rewrite).collect();
        draft.terms.passes_through = self.handshake == Some((path.party, Handshake::Passthrough))
            && (path.text == "/" || self.shares[path.party].rules.iter().all(|(_, other)| !other.passes_through));
        if draft.terms.passes_through {
            self.shares[path.party].rules.iter_mut().for_each(|(_, other)| other.passes_through = false);
        }

        let port = self.port(path.party, path.party, backend, &path.pointer);
        let filters = filters(party, steps.filters, &port);
        if !filters.is_empty() {
            draft.rule["filters"] = filters.into();
        }
        if let Some(mut session) = party.wishes.session.clone() {
            if session["cookie"]["path"].is_null()
                && path.text.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.".contains(c))
            {
                session["cookie"]["path"] = path.text.into();
            }
            draft.rule["sessionPersistence"] = session;
        }
        let mut main = port.reference();
        draft.rule["backendRefs"] = json!([main]);
        if let Some((other, backend)) = self.open_canary(path)
            && let Some(canary) = &self.parties[other].canary
        {
            let mut other = self.port(other, path.party, backend, "/spec").reference();
            for (header, to_canary) in &canary.switches {
                let mut switch = draft.clone();
                switch.demand(header.clone());
                switch.rule["backendRefs"] = json!([if *to_canary { &other } else { &main }]);
                self.push(Draft { terms: Terms { passes_through: false, ..switch.terms }, ..switch });
            }
            (main["weight"], other["weight"]) = ((canary.total - canary.weight).into(), canary.weight.into());
            draft.rule["backendRefs"] = json!([main, other]);
        }
        self.push(draft);
    }

    fn open_canary<'p>(&mut self, path: &Path<'p>) -> Option<(usize, &'p ServiceBackend)> {
        let (other, _) = path.canary?;
        let why = party::why_canary_is_closed(&self.parties[other], &self.parties[path.party], path.text, self.around);
        let Some(problem) = why else { return path.canary };
        let told = &mut self.shares[other].problems;
        told.extend((!told.contains(&problem)).then_some(problem));
        None
    }

    fn policies(&mut self, path: &Path) -> Vec<Key> {
        let party @ Party { class, wishes, ingress, .. } = &self.parties[path.party];
        let mut keys: Vec<_> = party.policies(path.text).map(|made| made.key.clone()).collect();
        let mut made = wishes.made.clone();
        if let Some((_, Handshake::Clients(clients))) = &self.handshake {
            let (owner, at) = (ingress.name(), pointer(&format!("{NGINX}auth-tls-secret")));
            let is_exempt = class.never_redirected.iter().any(|start| path.text.starts_with(start));
            let told = Made::field(Kind::TrafficPolicy, owner, "forwardedHeaders", clients.facts().into(), &at);
            let demand = Made::field(Kind::AuthPolicy, owner, "clientCertificate", json!({}), &at);
            let own: Vec<_> =
                [told].into_iter().chain((!clients.is_optional && !is_exempt).then_some(demand)).collect();
            keys.extend(own.iter().map(|made| made.key.clone()));
            made.extend(own);
        }
        self.keep(path.party, made);
        keys
    }

    fn policy_of(&mut self, party: usize, steps: &Steps, at: &str) -> Option<Key> {
        let ((field, value), owner) = (steps.field.as_ref()?, self.parties[party].ingress.name());
        let made = Made::field(Kind::TrafficPolicy, owner, field, value.clone(), at);
        let key = made.key.clone();
        self.keep(party, [made]);
        Some(key)
    }

    /// A canary's backend has what its main Ingress asks for, unless the canary asks otherwise.
    fn port(&mut self, party: usize, main: usize, backend: &ServiceBackend, at: &str) -> Port {
        let port = Port::of(backend, self.parties[party].ingress.name(), self.around);
        let at = if at.contains("/paths/") { format!("{at}/backend") } else { at.into() };
        self.shares[party].unresolved.extend(port.why_unresolved(&at, self.around));
        let mut fields = self.parties[party].wishes.backend.clone();
        let inherited = self.parties[main].wishes.backend.iter();
        fields.extend(
            inherited.filter(|(field, ..)| fields.iter().all(|own| own.0 != *field)).cloned().collect::<Vec<_>>(),
        );
        self.keep(party, port.policies(&fields, self.around));
        port
    }

    fn keep(&mut self, party: usize, all: impl IntoIterator<Item = Made>) {
        let kept = &mut self.shares[party].made;
        for made in all {
            if let Err(position) = kept.binary_search_by(|other| other.key.cmp(&made.key)) {
                kept.insert(position, made);
            }
        }
    }

    fn push(&mut self, Draft { party, rule, terms }: Draft) {
        self.shares[party].rules.push((rule, terms));
    }
}

impl Draft {
    fn demand(&mut self, header: Value) {
        match &mut self.rule["matches"][0]["headers"] {
            Value::Array(headers) => headers.push(header),
            none => *none = json!([header]),
        }
    }
}

/// With the variables that are fixed for the path filled in.
fn filters(Party { wishes, ingress, .. }: &Party, mut rewrite: Vec<Value>, port: &Port) -> Vec<Value> {
    if let Some(host) = &wishes.upstream_host {
        rewrite.resize(1, json!({"type": "URLRewrite"}));
        rewrite[0]["urlRewrite"]["hostname"] = host.as_str().into();
    }
    let number = port.number.unwrap_or_default().to_string();
    let values = [&*ingress.name().namespace, &ingress.name().name, &port.service.name, &number];
    let fill = |filter: &Value| {
        let text = FIXED.iter().zip(values).fold(filter.to_string(), |text, (name, value)| text.replace(name, value));
        serde_json::from_str(&text).unwrap_or_else(|_| filter.clone())
    };
    wishes.filters.iter().chain(&rewrite).map(fill).collect()
}
