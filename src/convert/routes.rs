//! The routes of one Ingress, and the policies on them.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Map, Value, json};

use super::{
    gateway::Gateway,
    grpc,
    output::{Output, target},
};
use crate::{
    api::{CHANCERY_GROUP, Key, Kind, Problem, reason},
    ingress::{Class, Made, Schemes, Share, Terms},
    model::Hostname,
};

/// The most rules that a route may have, and the most targets of a policy.
const MAX_ITEMS: usize = 16;

type Rule = (Value, Terms);

struct Writer<'a> {
    ingress: &'a Key,
    gateway: &'a Gateway<'a>,
    made: HashMap<&'a Key, &'a Made>,
    output: &'a mut Output,
    /// By their specs, as text.
    guards: BTreeMap<String, Key>,
    traffic: BTreeMap<String, (Value, Vec<Value>)>,
    has_several_hosts: bool,
    routes: Vec<Key>,
}

/// Returns the routes.
pub fn write(ingress: &Key, shares: &[&Share], class: &Class, gateway: &Gateway, output: &mut Output) -> Vec<Key> {
    for share in shares {
        let of_rules = share.rules.iter().filter_map(|(_, terms)| terms.closed.as_deref());
        let is_own = |problem: &&Problem| &*problem.pointer != "/spec/ingressClassName";
        let problems = share.problems.iter().chain(&share.unresolved).chain(of_rules.filter(is_own));
        output.problems.extend(problems.map(|problem| (ingress.clone(), problem.clone())));
        share.made.iter().for_each(|made| output.add(made));
    }
    let all = || shares.iter().flat_map(|share| &share.rules);
    let mut groups = BTreeMap::<_, Vec<&Rule>>::new();
    for rule @ (_, terms) in all() {
        groups.entry((&terms.hostnames, terms.schemes, terms.grpc.is_some())).or_default().push(rule);
    }
    let made = shares.iter().flat_map(|share| &share.made).chain(&class.made).map(|made| (&made.key, made)).collect();
    let has_several_hosts =
        all().any(|(_, terms)| all().next().is_some_and(|(_, first)| first.hostnames != terms.hostnames));
    let mut writer = Writer {
        ingress,
        gateway,
        made,
        output,
        guards: BTreeMap::new(),
        traffic: BTreeMap::new(),
        has_several_hosts,
        routes: Vec::new(),
    };
    for rules in groups.values() {
        batches(rules).iter().for_each(|batch| writer.requests(batch));
    }
    all().filter(|(_, terms)| terms.passes_through).for_each(|rule| writer.connections(rule));
    let Writer { traffic, routes, .. } = writer;
    for (spec, targets) in traffic.values() {
        for targets in targets.chunks(MAX_ITEMS) {
            let (policy, mut spec) = (output.key(Kind::TrafficPolicy, &ingress.name, ""), spec.clone());
            spec["targetRefs"] = targets.into();
            output.set(&policy, spec);
        }
    }
    routes
}

/// Each fits one route. The rules of one path stay together, since only within a route does their order count.
fn batches<'a>(rules: &[&'a Rule]) -> Vec<Vec<&'a Rule>> {
    let mut batches: Vec<Vec<&Rule>> = Vec::new();
    for path in rules.chunk_by(|(_, one), (_, other)| one.pointer == other.pointer) {
        match batches.last_mut() {
            Some(last) if last.len() + path.len() <= MAX_ITEMS => last.extend(path),
            _ => batches.push(path.into()),
        }
    }
    batches
}

impl Writer<'_> {
    fn requests(&mut self, rules: &[&Rule]) {
        let Terms { hostnames, schemes, grpc, .. } = &rules[0].1;
        let mut parents = Vec::from_iter((*schemes != Schemes::Https).then(|| self.gateway.http()));
        for parent in
            hostnames.iter().filter(|_| *schemes != Schemes::Http).filter_map(|own| self.gateway.tls(own, false))
        {
            parents.extend((!parents.contains(&parent)).then_some(parent));
        }
        if parents.is_empty() {
            if !rules.iter().any(|(_, terms)| terms.passes_through) {
                let message = "it is served only over HTTPS, and no listener has a certificate for its host";
                self.fail(&rules[0].1, message, "give the host a secretName in spec.tls");
            }
            return;
        }
        let kind = if grpc.is_some() { Kind::GrpcRoute } else { Kind::HttpRoute };
        let only_redirects = *schemes == Schemes::Http && rules.iter().all(|(rule, _)| is_to_https(rule));
        let route = self.route(kind, hostnames, if only_redirects { "plaintext" } else { "" });
        let lowered: Vec<_> = rules.iter().filter_map(|rule| self.rule(rule)).collect();
        let is_uniform = lowered.iter().all(|(_, traffic)| *traffic == lowered[0].1);
        let mut written = Vec::new();
        for (index, (mut rule, traffic)) in lowered.into_iter().enumerate() {
            if !traffic.is_empty() && (index == 0 || !is_uniform) {
                let section = (!is_uniform).then(|| format!("path-{index}"));
                section.iter().for_each(|name| rule["name"] = name.as_str().into());
                let spec = Value::from(traffic);
                self.traffic
                    .entry(spec.to_string())
                    .or_insert((spec, Vec::new()))
                    .1
                    .push(target(&route, section.as_deref()));
            }
            written.push(rule);
        }
        if written.is_empty() {
            return self.output.forget(&route);
        }
        self.output.set(&route, spec(parents, hostnames, written));
        self.routes.push(route);
    }

    fn connections(&mut self, (rule, terms): &Rule) {
        let parents = terms.hostnames.iter().filter_map(|host| self.gateway.tls(host, true)).collect();
        let (route, mut backend) = (self.route(Kind::TlsRoute, &terms.hostnames, ""), rule["backendRefs"][0].clone());
        backend.as_object_mut().map(|backend| backend.remove("weight"));
        self.output.set(&route, spec(parents, &terms.hostnames, vec![json!({"backendRefs": [backend]})]));
        self.routes.push(route.clone());
        let mut guard = self.fields(terms, Kind::AuthPolicy);
        if !guard.is_empty() {
            guard.insert("targetRefs".into(), json!([target(&route, None)]));
            let policy = self.output.key(Kind::AuthPolicy, &route.name, "tls");
            self.output.set(&policy, guard.into());
        }
    }

    /// With the fields of its TrafficPolicy. It names its AuthPolicy, so that it is not open before that is applied.
    fn rule(&mut self, (rule, terms): &Rule) -> Option<(Value, Map<String, Value>)> {
        let (mut rule, guard, mut traffic) =
            (rule.clone(), self.fields(terms, Kind::AuthPolicy), self.fields(terms, Kind::TrafficPolicy));
        if let Some(path) = &terms.grpc {
            // gRPC clients follow no redirect.
            if is_to_https(&rule) {
                rule = json!({"matches": rule["matches"]});
                traffic.insert(
                    "directResponse".into(),
                    json!({"status": 503, "body": "This service is served only over TLS"}),
                );
            }
            rule = grpc::rule(rule, path).map_err(|why| self.fail(terms, why, "write its route yourself")).ok()?;
        }
        if !guard.is_empty() {
            let (spec, output) = (Value::from(guard), &mut *self.output);
            let policy = self.guards.entry(spec.to_string()).or_insert_with(|| {
                let key = output.key(Kind::AuthPolicy, &self.ingress.name, "");
                output.set(&key, spec);
                key
            });
            let policy = json!({"group": CHANCERY_GROUP, "kind": policy.kind.name(), "name": policy.name.name});
            let others = rule["filters"].as_array().into_iter().flatten().cloned();
            rule["filters"] = others.chain([json!({"type": "ExtensionRef", "extensionRef": policy})]).collect();
        }
        Some((rule, traffic))
    }

    /// Those of all its policies of one kind. Lists that two of them have add up.
    fn fields(&self, terms: &Terms, kind: Kind) -> Map<String, Value> {
        let mut fields = Map::new();
        let specs =
            terms.policies.iter().filter(|key| key.kind == kind).filter_map(|key| self.made.get(key)?.spec.as_object());
        for (name, value) in specs.flatten() {
            match (fields.get_mut(name), value) {
                (Some(Value::Array(all)), Value::Array(more)) => all.extend(more.iter().cloned()),
                _ => drop(fields.insert(name.clone(), value.clone())),
            }
        }
        fields
    }

    fn route(&mut self, kind: Kind, hostnames: &[Hostname], purpose: &str) -> Key {
        let place = if self.has_several_hosts { hostnames[0].as_str().replace('*', "any") } else { String::new() };
        self.output.key(kind, &self.ingress.name, &format!("{place}-{purpose}"))
    }

    fn fail(&mut self, terms: &Terms, why: &str, remedy: &str) {
        let problem =
            Problem::new(reason::CLOSED, &terms.pointer, format!("its requests would go elsewhere: {why}"), remedy);
        self.output.problems.push((self.ingress.clone(), problem));
    }
}

fn is_to_https(rule: &Value) -> bool {
    let redirect = &rule["filters"][0]["requestRedirect"];
    redirect["scheme"] == "https" && redirect["hostname"].is_null()
}

fn spec(parents: Vec<Value>, hostnames: &[Hostname], rules: Vec<Value>) -> Value {
    let mut spec = json!({"parentRefs": parents, "rules": rules});
    if !hostnames[0].is_any() {
        spec["hostnames"] = hostnames.iter().map(Hostname::as_str).collect();
    }
    spec
}
