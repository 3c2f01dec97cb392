//! Questions about the present state, for `explain`, `diff` and the debug page. No stage may ask them: a listing is
//! not a recorded read.

use std::{fmt, iter, sync::Arc};

use super::{
    Resolver, VirtualHostId,
    backend::port_name,
    cluster, endpoints,
    hosts::{Neighbourhood, is_taken},
    listener::Listener,
    placement::{Claim, PlacedMatch, Stream},
    policy,
    policy::{Applied, Effect, Policy},
    routes_of,
    rules::Rules,
};
use crate::{
    api::{Key, Name, Port, Transport, reason},
    feature::{self, ExternalAuth},
    model::{BackendPort, Discovery, Frontend, Hostname, Needs, Protocol, Purpose, Retry, Setting, Timeouts, Upstream},
};

/// A route of any kind that names a parent of ours, or one that does not exist.
pub struct Candidate {
    pub hostnames: Vec<Hostname>,
    /// Each with its Gateway.
    pub listeners: Vec<(Name, Arc<Listener>)>,
    /// Why it is on no more of them.
    pub refusals: Vec<Box<str>>,
    pub rules: Arc<Rules>,
}

impl Resolver {
    /// Those of a route that is attached, each with whether any of its listeners takes it.
    pub fn hostnames(&self, route: &Key) -> Vec<(Hostname, bool)> {
        let Some(own) = self.attachments.get(route).filter(|own| !own.listeners.is_empty()) else { return Vec::new() };
        let is_taken = |host: &Hostname| own.listeners.iter().any(|(_, by)| host.intersect(&by.hostname).is_some());
        own.hostnames.iter().map(|host| (host.clone(), is_taken(host))).collect()
    }

    /// ResolvedPort or not, each with its Gateway.
    pub fn all_listeners(&self) -> Vec<(Name, Arc<Listener>)> {
        let parents = self.parents.keys().into_iter().filter_map(|key| self.parents.get(&key));
        parents.flat_map(|own| iter::repeat(own.gateway.clone()).zip(own.listeners.clone())).collect()
    }

    pub fn route_keys(&self) -> Vec<Key> {
        self.attachments.keys()
    }

    pub fn route(&self, key: &Key) -> Option<Candidate> {
        let (own, rules) = (self.attachments.get(key)?, self.rules.get(key)?);
        let problems = own.parents.iter().filter_map(|(_, problem)| problem.as_deref()).chain(&own.absent);
        let refusals = problems.map(|problem| problem.message.clone()).collect();
        let (hostnames, listeners) = (own.hostnames.to_vec(), own.listeners.to_vec());
        Some(Candidate { hostnames, listeners, refusals, rules })
    }

    /// Each server name that a TLSRoute, TCPRoute or UDPRoute has on a Gateway's port. Of rivals, the winner is first.
    pub fn all_streams(&self) -> Vec<(Name, Port, Hostname, Arc<Stream>)> {
        let on_port = |group: (Name, Port)| {
            let (claims, (gateway, port)) =
                (self.streams.keys(&group).into_iter().zip(self.streams.values(&group)), group);
            claims.filter_map(move |((listener, name, _), stream)| {
                (!is_taken(self, &gateway, port.number, &listener, &name))
                    .then(|| (gateway.clone(), port, name, stream))
            })
        };
        self.streams.groups().into_iter().flat_map(on_port).collect()
    }

    /// The most specific listener of a port that takes all of these names.
    pub fn listener_for(&self, gateway: &Name, port: Port, host: &Hostname) -> Option<Arc<Listener>> {
        let listeners = self.ports.values(&(gateway.clone(), port));
        listeners.into_iter().filter(|own| own.hostname.covers(host)).max_by_key(|own| own.hostname.specificity())
    }

    /// Whether a port answers 421, and not 404, to a host that none of its listeners has.
    pub fn is_crowded(&self, gateway: &Name, port: Port) -> bool {
        self.neighbourhoods.get(&(gateway.clone(), port)) == Some(Neighbourhood::Everywhere)
    }

    /// What requests for a host meet on a listener, in order.
    pub fn routes_for(
        &self,
        gateway: &Name,
        frontend: Frontend,
        listener: &Hostname,
        host: &Hostname,
    ) -> Vec<Arc<PlacedMatch>> {
        let host_id = |domain| VirtualHostId { gateway: gateway.clone(), frontend, listener: listener.clone(), domain };
        let routed = host.widening().map(host_id).find(|host_id| self.virtual_hosts.len(host_id) > 0);
        routed.and_then(|host_id| routes_of(self, &host_id)).unwrap_or_default()
    }

    /// The route whose connections a listener passes on.
    pub fn stream_for(&self, gateway: &Name, listener: &Listener, name: &Hostname) -> Option<Key> {
        let streams = self.streams.keys(&(gateway.clone(), listener.port));
        let (.., rank) = streams.iter().find(|(on, own, _)| *on == listener.hostname && own == name)?;
        Some(rank.route())
    }

    pub fn policies_on_rule(&self, gateway: &Name, listener: &Listener, placed: &PlacedMatch) -> Vec<Applied> {
        let (route, index) = (placed.claim.rank.route(), usize::from(placed.claim.rank.rule.0));
        let Some(rules) = self.rules.get(&route) else { return Vec::new() };
        let rule = rules.requests.iter().find(|rule| rule.index == index);
        rule.map(|rule| policy::applied_on_rule(self, gateway, listener, &route, rule)).unwrap_or_default()
    }

    /// A route's matches on one listener, or else the connections that it takes there.
    pub fn placed_on(
        &self,
        route: &Key,
        gateway: &Name,
        listener: &Listener,
    ) -> (Vec<Arc<PlacedMatch>>, Option<Arc<Stream>>) {
        let Some(placement) = self.placements.get(route) else { return (Vec::new(), None) };
        let is_here =
            |own: &Claim| own.gateway == *gateway && own.port == listener.port && own.listener == listener.hostname;
        let requests = placement.requests.iter().filter(|own| is_here(&own.claim)).cloned().collect();
        (requests, placement.streams.iter().find(|own| is_here(&own.claim)).cloned())
    }

    /// The fields of a rule that do a policy's job, each with the setting that is in force in the end.
    pub fn own_settings(&self, placed: &PlacedMatch) -> Vec<(&'static str, Effect)> {
        let (rules, index) = (self.rules.get(&placed.claim.rank.route()), usize::from(placed.claim.rank.rule.0));
        let Some(rule) = rules.iter().flat_map(|rules| &rules.requests).find(|rule| rule.index == index) else {
            return Vec::new();
        };
        let (settings, locked) = (&placed.route.policies.settings, &placed.route.policies.locked);
        let timeouts = settings.get::<Timeouts>().filter(|_| rule.timeouts != Timeouts::default());
        let retry = settings.get::<Retry>().filter(|_| rule.retry.is_some() && locked.get::<Retry>().is_none());
        let timeouts = timeouts.map(|own| ("timeouts", Setting::new(*own, Needs::default())));
        let retry = retry.map(|own| ("retry", Setting::new(own.clone(), Needs::default())));
        let filters = ExternalAuth::among(settings).map(|setting| ("filters", setting.clone()));
        let all = filters.chain(timeouts).chain(retry);
        all.map(|(field, setting)| (field, Effect::InForce { setting: Some(setting), locked: false })).collect()
    }

    /// The policies that guard, whether or not they can be applied.
    pub fn all_guards(&self) -> Vec<Arc<Policy>> {
        self.policies.keys().iter().filter_map(|key| self.policies.get(key)).filter(|policy| policy.is_guard).collect()
    }

    /// The AuthPolicies that a rule's filters name in vain.
    pub fn absent_policies(&self, placed: &PlacedMatch) -> Vec<Key> {
        let (rules, index) = (self.rules.get(&placed.claim.rank.route()), usize::from(placed.claim.rank.rule.0));
        let rule = rules.iter().flat_map(|rules| &rules.requests).filter(|rule| rule.index == index);
        rule.flat_map(|rule| &rule.auth_policies).filter(|key| self.objects.get(key).is_none()).cloned().collect()
    }

    pub fn policies_on_listener(&self, gateway: &Name, listener: &Listener) -> Vec<Applied> {
        let listeners = self.ports.values(&(gateway.clone(), listener.port));
        policy::PortPolicies::new(self, gateway, &listeners).applied(listener)
    }

    pub fn policies_on_backend(&self, backend: &BackendPort) -> Vec<Applied> {
        policy::applied_on_backend(self, &backend.key, port_name(self, backend).as_deref())
    }

    /// Why some proxy does not hold an object as it now stands.
    pub fn rejection(&self, object: &Key) -> Option<String> {
        let held = self.rollout_notes.get(object).filter(|note| note.reason == reason::TAKEN_BACK);
        self.rejections.get(object).or(held.map(|note| note.message))
    }

    pub fn endpoint_count(&self, backend: &BackendPort, transport: Transport) -> usize {
        endpoints::endpoint_count(self, backend, transport)
    }

    /// How specific the route's best hostname for this host is. None if it has none for it.
    pub fn closeness(&self, route: &Key, host: &Hostname) -> Option<usize> {
        self.attachments.get(route)?.hostnames.iter().filter(|own| own.covers(host)).map(|own| own.specificity()).max()
    }

    /// Each as `host:port`.
    pub fn endpoints(&self, backend: &BackendPort, transport: Transport) -> Vec<String> {
        let (name, backend) = (backend.key.name.clone(), backend.clone());
        let upstream = match transport {
            Transport::Udp => Upstream::Udp { port: 0, backends: [(1, Some(backend))].into() },
            Transport::Tcp => {
                Upstream::Backend { backend, protocol: Protocol::Tcp, tls: false, purpose: Purpose::General }
            }
        };
        if let Some(assignment) = endpoints::assignment(self, &upstream) {
            return assignment.groups.iter().flat_map(|group| &group.endpoints).map(ToString::to_string).collect();
        }
        // The Gateway decides only the client certificate, which a cluster without TLS has no use for.
        let Discovery::Dns(groups) = cluster::cluster(self, &name, &upstream).discovery else { return Vec::new() };
        groups.iter().flat_map(|group| &group.endpoints).map(|(host, port)| format!("{host}:{port}")).collect()
    }
}

/// It holds no key, and no value of a header that a policy sets.
impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InForce { setting, locked } => {
                let setting = setting.as_ref().map_or("disabled".into(), feature::describe);
                write!(f, "{setting}{}", if *locked { " (locked)" } else { "" })
            }
            Self::Overruled(by) => write!(f, "not applied, since {by} is locked"),
            Self::Closes => f.write_str("it cannot be applied, and so closes the rule; see its status"),
        }
    }
}
