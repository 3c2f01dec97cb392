//! `/debug/routes/KIND/NS/NAME`: one route's matches, policies and endpoints, where each is written, and its resources.

use std::collections::{BTreeMap, BTreeSet};

use axum::{
    extract::{Path, State},
    http::StatusCode,
    response::Response,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Server, aside, example::Example, not_ready, refuse};
use crate::{
    api::{Key, Kind, Name, Transport},
    files::View,
    model::{Action, Admitted, Target, Upstream},
    resolve::{Applied, Candidate, Effect, Listener, PlacedMatch, Resolver},
    snapshot::{Snapshot, Type},
};

#[derive(Serialize)]
struct Rule {
    matches: Vec<Match>,
    /// One for each group of listeners on which the rule does the same.
    handlings: Vec<OnListeners>,
}

#[derive(Serialize)]
struct Match {
    #[serde(flatten)]
    cited: Cited,
    /// None where no listener has the route.
    example: Option<Example>,
}

#[derive(Serialize)]
struct OnListeners {
    listeners: Vec<String>,
    #[serde(flatten)]
    handling: Handling,
}

#[derive(Default, PartialEq, Serialize)]
struct Handling {
    /// The proxy's own answer, in place of a backend's.
    answer: Option<String>,
    admitted: Option<String>,
    policies: Vec<Cited>,
    backends: Vec<Backend>,
}

#[derive(PartialEq, Serialize)]
struct Backend {
    name: String,
    weight: u32,
    /// None for a share that is not forwarded.
    endpoints: Option<Vec<String>>,
    policies: Vec<Cited>,
}

/// A part of an object, in the form that `explain` gives it.
#[derive(PartialEq, Serialize)]
struct Cited {
    object: String,
    section: String,
    detail: String,
    file: Option<String>,
    line: Option<usize>,
}

pub async fn describe(
    State(server): State<Server>,
    Path((kind, namespace, name)): Path<(String, String, String)>,
) -> Response {
    let Some(kind) = Kind::spelt(&kind).filter(|kind| kind.is_route()) else {
        return refuse(StatusCode::NOT_FOUND, &format!("{kind} is no kind of route"));
    };
    let (key, files) = (kind.key(&Name::new(namespace, name)), server.files.as_ref().map(|files| files.view()));
    let asked = key.clone();
    let question = move |db: &Resolver| {
        let reader = Reader { db, files: files.as_ref(), key: &asked, route: db.route(&asked)? };
        Some((reader.cite(&asked, "/kind", "", String::new()), reader.rules(), reader.clusters()))
    };
    let Some(answer) = server.engine.ask(question).await else { return not_ready() };
    let Some((Cited { file, line, .. }, rules, clusters)) = answer else {
        return refuse(StatusCode::NOT_FOUND, &format!("there is no {key} to serve"));
    };
    aside(move || {
        let resources = resources(&server.snapshot(), &key, &clusters);
        server.dated(json!({"id": key.to_string(), "file": file, "line": line, "rules": rules, "resources": resources}))
    })
    .await
}

/// The names of the clusters that a route uses, by Gateway.
type Clusters = BTreeMap<String, BTreeSet<String>>;

fn resources(snapshot: &Snapshot, route: &Key, clusters: &Clusters) -> Vec<Value> {
    let mut found = Vec::new();
    for (gateway, clusters) in clusters {
        let Some(all) = snapshot.gateway(gateway) else { continue };
        let carriers = [Type::Listener, Type::Extension, Type::Route].into_iter().flat_map(|own| all.of(own).values());
        let carriers = carriers.filter(|own| own.parts.iter().any(|part| part.origins.contains(route)));
        let named = |r#type| clusters.iter().filter_map(move |name| all.of(r#type).get(name.as_str()));
        let own = carriers.chain(named(Type::Cluster)).chain(named(Type::Endpoint));
        found.extend(own.map(|own| json!({"gateway": gateway, "type": own.r#type, "name": own.name})));
    }
    found
}

struct Reader<'a> {
    db: &'a Resolver,
    files: Option<&'a View>,
    key: &'a Key,
    route: Candidate,
}

impl Reader<'_> {
    fn rules(&self) -> Vec<Rule> {
        let Candidate { hostnames, listeners, rules, .. } = &self.route;
        let places =
            listeners.iter().map(|(gateway, own)| (gateway, &**own, self.db.placed_on(self.key, gateway, own)));
        let places: Vec<_> = places.collect();
        let mut described = Vec::new();
        for rule in &rules.requests {
            let here = places.iter().filter_map(|(gateway, listener, (requests, _))| {
                let placed = requests.iter().find(|own| usize::from(own.claim.rank.rule.0) == rule.index)?;
                Some((*gateway, *listener, placed))
            });
            let listener = here.clone().next().map(|(_, own, _)| own).or(places.first().map(|(_, own, _)| *own));
            let hostnames = rule.terms.as_ref().map_or(&hostnames[..], |terms| &terms.hostnames);
            let section = rule.model.name.rsplit('/').next().unwrap_or_default();
            let matches = rule.matches.iter().enumerate().map(|(index, (matcher, _))| {
                let pointer = format!("/spec/rules/{}/matches/{index}", rule.index);
                let example = listener.map(|own| Example::request(own, hostnames, matcher, rule.model.grpc));
                Match { cited: self.cite(self.key, &pointer, section, matcher.to_string()), example }
            });
            let handlings = grouped(here.map(|(gateway, own, placed)| (own, self.requests(gateway, own, placed))));
            let handlings = handlings.unwrap_or_else(|| nowhere(self.action(&rule.model.action)));
            described.push(Rule { matches: matches.collect(), handlings });
        }
        if !rules.streams.is_empty() {
            let here = places.iter().filter_map(|(gateway, listener, (_, stream))| {
                Some((*listener, self.connections(Some((gateway, listener, &stream.as_ref()?.admitted)))))
            });
            let cited = self.cite(self.key, "/spec/rules/0", "0", "takes the whole connection".into());
            let example = places.first().map(|(_, listener, _)| Example::connection(listener, hostnames));
            let handlings = grouped(here).unwrap_or_else(|| nowhere(self.connections(None)));
            described.push(Rule { matches: vec![Match { cited, example }], handlings });
        }
        described
    }

    fn clusters(&self) -> Clusters {
        let mut clusters = Clusters::new();
        for (gateway, listener) in &self.route.listeners {
            let (requests, stream) = self.db.placed_on(self.key, gateway, listener);
            let passed_on = stream.iter().flat_map(|own| &own.backends).filter_map(|(_, own)| own.clone());
            let upstreams = requests.iter().flat_map(|own| own.route.upstreams()).chain(passed_on);
            clusters.entry(gateway.to_string()).or_default().extend(upstreams.map(|own| own.name().to_string()));
        }
        clusters
    }

    fn requests(&self, gateway: &Name, listener: &Listener, placed: &PlacedMatch) -> Handling {
        let own = self.db.own_settings(placed);
        let mut applied = self.db.policies_on_listener(gateway, listener);
        applied.extend(self.db.policies_on_rule(gateway, listener, placed).into_iter().filter(|policy| {
            let yields = matches!(policy.effect, Effect::InForce { locked: false, .. });
            !(yields && own.iter().any(|(field, _)| *field == policy.field))
        }));
        let own = own.iter().map(|(field, effect)| {
            let pointer = format!("/spec/rules/{}/{field}", placed.claim.rank.rule.0);
            self.cite(self.key, &pointer, field, effect.to_string())
        });
        let policies = self.policies(&applied).into_iter().chain(own).collect();
        Handling { policies, ..self.action(&placed.route.rule.action) }
    }

    fn connections(&self, place: Option<(&Name, &Listener, &Admitted)>) -> Handling {
        let transport = if self.key.kind == Kind::UdpRoute { Transport::Udp } else { Transport::Tcp };
        let backends = self.route.rules.streams.iter().map(|(weight, own)| {
            self.backend(*weight, &own.as_ref().map_or(Target::Invalid, |own| Target::Upstream(own.plain())), transport)
        });
        let mut handling = Handling { backends: backends.collect(), ..Handling::default() };
        if let Some((gateway, listener, admitted)) = place {
            handling.admitted = (*admitted != Admitted::All).then(|| admitted.to_string());
            handling.policies = self.policies(&self.db.policies_on_listener(gateway, listener));
        }
        handling
    }

    fn action(&self, action: &Action) -> Handling {
        let answer = match action {
            Action::Forward(backends) => {
                let backends = backends.iter().map(|own| self.backend(own.weight, &own.target, Transport::Tcp));
                return Handling { backends: backends.collect(), ..Handling::default() };
            }
            Action::Redirect(to) => format!("{}: a redirect", to.status_code.unwrap_or(302)),
            Action::Respond(response) => format!("{}: a policy answers in place of a backend", response.status),
            Action::Fail(why) => format!("500: {why}"),
        };
        Handling { answer: Some(answer), ..Handling::default() }
    }

    fn backend(&self, weight: u32, target: &Target, transport: Transport) -> Backend {
        let mut own = Backend { name: target.to_string(), weight, endpoints: None, policies: Vec::new() };
        if let Target::Upstream(Upstream::Backend { backend, .. }) = target {
            own.endpoints = Some(self.db.endpoints(backend, transport));
            own.policies = self.policies(&self.db.policies_on_backend(backend));
        }
        own
    }

    fn policies(&self, applied: &[Applied]) -> Vec<Cited> {
        let cite =
            |own: &Applied| self.cite(&own.policy, &format!("/spec/{}", own.field), own.field, own.effect.to_string());
        applied.iter().map(cite).collect()
    }

    fn cite(&self, object: &Key, pointer: &str, section: &str, detail: String) -> Cited {
        let (object, pointer) = &self.db.written_at(object, pointer, Some(self.key));
        let position = self.files.and_then(|files| files.position(object, pointer));
        let (file, line) = position.map_or((None, None), |position| (Some(position.file), position.line));
        Cited { object: object.to_string(), section: section.into(), detail, file, line }
    }
}

/// None if there is no listener.
fn grouped<'a>(handlings: impl Iterator<Item = (&'a Listener, Handling)>) -> Option<Vec<OnListeners>> {
    let mut groups: Vec<OnListeners> = Vec::new();
    for (listener, handling) in handlings {
        let name = format!("{} [{}]", listener.owner, listener.name);
        match groups.iter_mut().find(|group| group.handling == handling) {
            Some(group) => group.listeners.push(name),
            None => groups.push(OnListeners { listeners: vec![name], handling }),
        }
    }
    (!groups.is_empty()).then_some(groups)
}

/// What a rule would do, if a listener had it.
fn nowhere(handling: Handling) -> Vec<OnListeners> {
    vec![OnListeners { listeners: Vec::new(), handling }]
}
