//! Where a request would go, and why.
//!
//! It takes Envoy's steps (port, server name, path, host, routes in order) through the very model that Envoy's
//! configuration is made from. It verifies no credential and counts no request, so it names such policies and goes on.

mod answer;
mod matching;
mod misses;
mod patterns;
mod request;
mod rule;
mod wording;

use std::collections::BTreeSet;

pub use answer::Explanation;
use answer::{Cited, Outcome};
use anyhow::{Result, bail};
use matching::Fit;
use misses::Strays;
pub use misses::may_be_stray;
pub use request::Request;

use crate::{
    api::{Key, Name, Port, Transport},
    feature::{ClientAddress, HealthPath},
    files::View,
    model::{
        Admitted, Chain, Frontend, Handler, Hostname, Protocol, Purpose, Serves, Target, TrustedProxies, Upstream,
    },
    resolve::{Applied, Listener, Resolver, exposed},
};

/// One explanation for each Gateway that gets furthest with the request: to a rule, to a listener, or to the port.
/// `strays` has the routes of which [`may_be_stray`] holds.
pub fn explain(
    db: &Resolver,
    files: Option<&View>,
    only: Option<&str>,
    request: &Request,
    strays: &[Key],
) -> Result<Vec<Explanation>> {
    let mut listeners = db.all_listeners();
    listeners.retain(|(gateway, own)| own.is_listening() && only.is_none_or(|only| only == gateway.to_string()));
    let gateways: BTreeSet<_> = listeners.iter().map(|(gateway, _)| gateway).collect();
    let strays = &Strays::new(db, strays);
    let walk = |gateway: &Name, files| {
        let answer = Explanation { gateway: gateway.to_string(), ..Explanation::default() };
        Walk { db, files, gateway, strays, request: request.clone(), answer, winner: None }.connect()
    };
    // Finding a line parses its document again, so that is done only for the answers that are given.
    let reach = |gateway| walk(gateway, None).map(|own| ((own.rule.is_some(), own.listener.is_some()), gateway));
    let reaches: Vec<_> = gateways.into_iter().filter_map(reach).collect();
    let Some(furthest) = reaches.iter().map(|(reach, _)| *reach).max() else {
        let subject = only.map_or("no Gateway".into(), |only| format!("no Gateway {only}"));
        let ports: BTreeSet<_> = listeners.iter().map(|(_, own)| (own.port.number, own.protocol_name())).collect();
        let ports: Vec<_> = ports.iter().map(|(port, protocol)| format!("{protocol} on {port}")).collect();
        let others = if ports.is_empty() { String::new() } else { format!("; there is {}", ports.join(", ")) };
        let protocol = match (request.stream, request.https) {
            (Some(Transport::Udp), _) => "UDP",
            (Some(Transport::Tcp), true) => "TLS",
            (Some(Transport::Tcp), false) => "TCP",
            (None, true) => "HTTPS",
            (None, false) => "HTTP",
        };
        bail!("{subject} serves {protocol} on port {}{others}", request.port)
    };
    let furthest = reaches.into_iter().filter(|(reach, _)| *reach == furthest);
    Ok(furthest.filter_map(|(_, gateway)| walk(gateway, files)).collect())
}

/// A request on its way through one Gateway.
struct Walk<'a> {
    db: &'a Resolver,
    files: Option<&'a View>,
    gateway: &'a Name,
    strays: &'a Strays,
    request: Request,
    answer: Explanation,
    /// The route that takes it.
    winner: Option<Key>,
}

impl Walk<'_> {
    /// None if nothing on the port speaks the request's scheme.
    fn connect(mut self) -> Option<Explanation> {
        let port = Port { number: self.request.port, transport: self.request.stream.unwrap_or(Transport::Tcp) };
        let (wants_http, any) = (self.request.stream.is_none(), Hostname::new(None));
        let passes_on = |chain: &Chain| matches!(chain.handler, Handler::Tcp(_));
        let served = self.db.listeners.get(&(self.gateway.clone(), port))?;
        match &served.listener.serves {
            Serves::Plain(chain) if passes_on(chain) || wants_http && !self.request.https => self.enter(chain, &any),
            Serves::Udp(upstream, admitted) => {
                let listener = self.db.listener_for(self.gateway, port, &any)?;
                let shares: Vec<_> = upstream.iter().flat_map(shares_of_datagrams).collect();
                self.pass_on(&listener, &any, &shares, admitted);
            }
            Serves::Tls(chains) if self.request.https || !wants_http => {
                let fitting = chains.iter().filter(|chain| chain.server_name.covers(&self.request.server_name));
                match fitting.max_by_key(|chain| chain.server_name.specificity()) {
                    Some(tls) => self.enter(&tls.chain, &tls.server_name),
                    None => self.answer.summary = "closed: no listener on this port has the URL's server name".into(),
                }
            }
            _ => return None,
        }
        Some(self.answer)
    }

    fn enter(&mut self, chain: &Chain, server_name: &Hostname) {
        let connected = self.db.listener_for(self.gateway, Port::tcp(self.request.port), server_name);
        if let Handler::Tcp(backends) = &chain.handler {
            return connected
                .iter()
                .for_each(|listener| self.pass_on(listener, server_name, backends, &chain.admitted));
        }
        let sent = self.request.path.clone();
        self.request.distrust(chain.settings.get().map_or(&TrustedProxies::None, |own: &ClientAddress| &own.trusted));
        let refusal = self.request.normalize(&chain.settings.get().cloned().unwrap_or_default());
        self.answer.normalized_path = Some(self.request.path.clone()).filter(|path| *path != sent);
        let listener = self.db.listener_for(self.gateway, Port::tcp(self.request.port), &self.request.host);
        let connected = if self.request.https { connected } else { listener.clone() };
        connected.iter().for_each(|listener| self.cite_listener(listener));
        match (refusal, listener) {
            _ if chain
                .settings
                .get()
                .is_some_and(|HealthPath(own)| *own == self.request.target(&self.request.path)) =>
            {
                self.respond(200, "the proxy answers the listener's healthPath itself");
            }
            (Some(307), _) => self.redirect(307, self.request.target(&self.request.path)),
            (Some(status), _) => self.respond(status, "the host or the path can be read in more than one way"),
            (None, None) if self.request.https && self.db.is_crowded(self.gateway, Port::tcp(self.request.port)) => {
                self.respond(421, "the host is not one of the server name's listener");
            }
            (None, None) => self.respond(404, "no listener on this port has this host"),
            (None, Some(listener)) if Some(&listener) == connected.as_ref() => self.route(&listener),
            (None, Some(other)) => {
                self.respond(421, &format!("the host belongs to the listener {}, not the server name's", other.name));
            }
        }
    }

    fn route(&mut self, listener: &Listener) {
        let entry = Frontend { https: self.request.https, port: self.request.port };
        let routes = self.db.routes_for(self.gateway, entry, &listener.hostname, &self.request.host);
        let transcoding = routes.iter().find_map(|own| Some((own, matching::transcoded(&own.route, &self.request)?)));
        let transcoding = transcoding.map(|(placed, call)| {
            self.request.make_call(call);
            placed
        });
        let fits = routes.iter().zip(exposed(&routes));
        let fits: Vec<_> =
            fits.map(|(own, exposed)| (&**own, matching::fit(&own.route, exposed, &self.request))).collect();
        let winner = fits.iter().find(|(_, fit)| matches!(fit, Fit::Takes | Fit::Preflight | Fit::Lookalike));
        match winner {
            Some((placed, _)) if transcoding.is_some_and(|first| first.route.rule.name != placed.route.rule.name) => {
                let (call, rule) = (&self.request.path, placed.claim.rank.route());
                self.respond(
                    403,
                    &format!("it would become a call of {call}, which {rule} takes and does not transcode"),
                );
            }
            Some((placed, Fit::Lookalike)) => {
                let (rule, matcher) = (placed.claim.rank.route(), &placed.route.matcher);
                self.respond(400, &format!("a server may read it as {matcher}, which {rule} guards"));
            }
            Some((placed, fit)) => self.follow(listener, placed, matches!(fit, Fit::Preflight)),
            None if routes.is_empty() => self.respond(404, "no route on this listener has this host"),
            None => self.respond(404, "no rule for this host matches"),
        }
        self.list_misses(listener, &fits, winner.map(|(placed, _)| *placed));
    }

    fn pass_on(
        &mut self,
        listener: &Listener,
        server_name: &Hostname,
        backends: &[(u32, Option<Upstream>)],
        admitted: &Admitted,
    ) {
        self.cite_listener(listener);
        let route = self.db.stream_for(self.gateway, listener, server_name);
        route.iter().for_each(|route| self.note_rejection(route));
        let report = route.as_ref().and_then(|route| self.db.reports.get(route));
        let outage = report.as_ref().and_then(|report| report.outages().first());
        self.answer.admitted = (*admitted != Admitted::All).then(|| admitted.to_string());
        self.answer.rule = route.map(|route| self.cite(&route, "/spec/rules/0", "0", "takes the whole connection"));
        let targets =
            backends.iter().map(|(weight, to)| (*weight, to.clone().map_or(Target::Invalid, Target::Upstream)));
        let total = backends.iter().map(|(weight, _)| u64::from(*weight)).sum();
        self.answer.backends = targets.map(|(weight, target)| self.backend(weight, total, &target)).collect();
        (self.answer.outcome, self.answer.summary) = match backends.iter().any(|(_, upstream)| upstream.is_some()) {
            true if self.answer.backends.iter().all(|backend| backend.endpoints.is_empty()) => {
                (Outcome::Close, "closed: no backend has a ready endpoint".into())
            }
            true if listener.port.transport == Transport::Udp => (Outcome::Forward, "datagrams are passed on".into()),
            true => (Outcome::Forward, "the connection is passed on, whatever requests it carries".into()),
            false => {
                let why = outage.map(|own| format!("{}; {}", own.reason(), own.problem.remedy));
                let why = why.unwrap_or("the listener lacks a usable certificate or route; see its status".into());
                (Outcome::Close, format!("closed: {why}"))
            }
        };
    }

    fn respond(&mut self, status: u16, why: &str) {
        let grpc_status = match status {
            _ if !self.request.is_grpc(false) => None,
            200 => None,
            400 => Some(13),
            401 => Some(16),
            403 => Some(7),
            300..400 | 404 => Some(12),
            _ => Some(14),
        };
        let grpc = grpc_status.map(|code| format!(" (gRPC status {code})")).unwrap_or_default();
        (self.answer.outcome, self.answer.summary) = (Outcome::Respond, format!("{status}{grpc}: {why}"));
        (self.answer.status, self.answer.grpc_status) = (Some(status), grpc_status);
    }

    fn redirect(&mut self, status: u16, location: String) {
        self.respond(status, &format!("redirected to {location}"));
        (self.answer.outcome, self.answer.location) = (Outcome::Redirect, Some(location));
    }

    fn cite_listener(&mut self, listener: &Listener) {
        let detail = format!("{} on port {} for {}", listener.protocol_name(), listener.port.number, listener.hostname);
        self.answer.listener = Some(self.cite(&listener.owner, &listener.pointer(), &listener.name, &detail));
        self.answer.policies = self.cite_policies(&self.db.policies_on_listener(self.gateway, listener));
        self.note_rejection(&listener.owner);
    }

    fn note_rejection(&mut self, object: &Key) {
        self.answer.rejections.extend(self.db.rejection(object).map(|why| format!("{object}: {why}")));
    }

    fn cite_policies(&self, applied: &[Applied]) -> Vec<Cited> {
        let cite = |Applied { policy, field, effect }: &Applied| {
            self.cite(policy, &format!("/spec/{field}"), field, &effect.to_string())
        };
        applied.iter().map(cite).collect()
    }

    fn cite(&self, object: &Key, pointer: &str, section: &str, detail: &str) -> Cited {
        let (object, pointer) = &self.db.written_at(object, pointer, self.winner.as_ref());
        let position = self.files.and_then(|files| files.position(object, pointer));
        let (file, line) = position.map_or((None, None), |position| (Some(position.file), position.line));
        Cited { object: object.to_string(), section: section.into(), detail: detail.into(), file, line }
    }
}

fn shares_of_datagrams(upstream: &Upstream) -> Vec<(u32, Option<Upstream>)> {
    let Upstream::Udp { backends, .. } = upstream else { return Vec::new() };
    let alone = |backend| Upstream::Backend { backend, protocol: Protocol::Udp, tls: false, purpose: Purpose::General };
    backends.iter().map(|(weight, backend)| (*weight, backend.clone().map(alone))).collect()
}
