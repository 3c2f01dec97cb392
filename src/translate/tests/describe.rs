//! A translation as a few lines that someone can read: the model first, then whatever is not plainly well.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
    rc::Rc,
};

use serde_json::Value;

use crate::{
    api::{Change, Key, Name, Report},
    feature,
    memo::Source,
    model::{
        Action, Chain, Discovery, Group, Handler, Listener, Match, PathMatch, Policies, Route, Serves, Target, Upstream,
    },
    resolve::{self, ControllerSettings, Resolver},
};

pub fn describe(settings: ControllerSettings, changes: Vec<Change>) -> String {
    let db = Resolver::new(&Rc::default(), settings);
    db.apply(changes);
    let mut text = String::new();
    for ((gateway, _), served) in rows(&db.listeners) {
        writeln!(text, "{gateway} listener {}", listener(&served.listener)).unwrap();
    }
    for (host_id, routes) in rows(&db.virtual_hosts)
        .into_keys()
        .filter_map(|host_id| Some((host_id.clone(), resolve::routes_of(&db, &host_id)?)))
    {
        writeln!(text, "{} table {} host {}", host_id.gateway, host_id.table().name(), host_id.domain).unwrap();
        routes.iter().for_each(|placed| writeln!(text, "  {}", route(&placed.route)).unwrap());
    }
    for (gateway, upstream) in rows(&db.upstreams).into_keys() {
        writeln!(text, "{gateway} cluster {}", cluster(&db, &gateway, &upstream)).unwrap();
    }
    let shared = rows(&db.policy_gateways).into_values().flat_map(|policy| policy.shared_parts());
    let shared: BTreeSet<_> = shared.map(|(gateway, (filter, part))| (gateway, filter, part.id.clone())).collect();
    for parts in Vec::from_iter(shared).chunk_by(|one, other| (&one.0, one.1) == (&other.0, other.1)) {
        writeln!(text, "{} filter {} has {} parts", parts[0].0, parts[0].1, parts.len()).unwrap();
    }
    rows(&db.reports).iter().for_each(|(key, own)| text.push_str(&report(key, own)));
    text
}

/// After a first batch, all rows are changes.
fn rows<S: Source<Key: Clone + Ord, Row: Clone>>(source: &S) -> BTreeMap<S::Key, S::Row> {
    let mut rows = BTreeMap::new();
    source.changes(|key, _, row| rows.extend(row.map(|row| (key.clone(), row.clone()))));
    rows
}

fn join(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

fn name(upstream: Option<&Upstream>) -> String {
    upstream.map_or("nothing".into(), |upstream| upstream.name().to_string())
}

fn listener(listener: &Listener) -> String {
    let chain = |chain: &Chain| match &chain.handler {
        Handler::Http { table, .. } => format!("table {table}"),
        Handler::Tcp(backends) if backends.is_empty() => "closed".into(),
        Handler::Tcp(backends) => {
            join(backends.iter().map(|(weight, upstream)| format!("{weight} x {}", name(upstream.as_ref()))))
        }
    };
    let serves = match &listener.serves {
        Serves::Plain(plain) => format!(" {}", chain(plain)),
        Serves::Udp(upstream, _) => format!(" {}", name(upstream.as_ref())),
        Serves::Tls(chains) => chains.iter().fold(String::new(), |text, tls| {
            let secrets = tls
                .terminate
                .iter()
                .flat_map(|own| own.certificates.iter().chain(own.clients.iter().map(|own| &own.authorities)));
            format!(
                "{text}\n  {} [{}] {}",
                tls.server_name,
                join(secrets.map(|secret| secret.name.to_string())),
                chain(&tls.chain)
            )
        }),
    };
    format!("{}{}{serves}", listener.name(), if listener.proxy_protocol { " (PROXY)" } else { "" })
}

fn route(Route { matcher, rule, policies, .. }: &Route) -> String {
    let Match { path, method, headers, query } = &**matcher;
    let path = match path {
        PathMatch::Exact(path) => format!("={path}"),
        PathMatch::Prefix(prefix) => format!("{prefix}/*"),
        PathMatch::Regex(regex) => format!("~{regex}"),
    };
    let conditions =
        method.iter().chain(headers.iter().chain(query).map(|(name, _)| name)).map(|text| format!(" {text}"));
    let action = match &rule.action {
        Action::Redirect(_) => "redirect".into(),
        Action::Respond(response) => format!("respond: {}", response.status),
        Action::Fail(message) => format!("fail: {message}"),
        Action::Forward(backends) => join(backends.iter().map(|backend| match &backend.target {
            Target::Upstream(upstream) if backends.len() == 1 => name(Some(upstream)),
            Target::Upstream(upstream) => format!("{} x {}", backend.weight, upstream.name()),
            Target::Redirect(_) => format!("{} x redirect", backend.weight),
            Target::Invalid => format!("{} x fail", backend.weight),
        })),
    };
    format!("{path}{} ({}) -> {action}{}", conditions.collect::<String>(), rule.name, in_force(policies))
}

fn in_force(policies: &Policies) -> String {
    let parts = policies.settings.iter().map(feature::describe).collect::<Vec<_>>().join("; ");
    let origins = join(policies.origins.iter().map(|origin| origin.to_string()));
    if parts.is_empty() && origins.is_empty() { parts } else { format!("\n      with [{parts}] from [{origins}]") }
}

fn cluster(db: &Resolver, gateway: &Name, upstream: &Upstream) -> String {
    fn groups<E>(groups: &[Group<E>], show: impl Fn(&E) -> String) -> String {
        join(groups.iter().map(|group| format!("{} x [{}]", group.weight, join(group.endpoints.iter().map(&show)))))
    }
    let cluster = resolve::cluster(db, gateway, upstream);
    let endpoints = match &cluster.discovery {
        Discovery::Dns(hosts) => format!("resolves {}", groups(hosts, |(host, port)| format!("{host}:{port}"))),
        Discovery::Assigned => groups(&resolve::assignment(db, upstream).unwrap().groups, ToString::to_string),
    };
    let tls = cluster
        .tls
        .iter()
        .map(|tls| format!(" as {}{}", tls.hostname, if tls.certificate.is_some() { ", mutual" } else { "" }));
    let policies = cluster
        .origins
        .iter()
        .filter(|origin| origin.kind.name().ends_with("Policy"))
        .map(|origin| format!(" +{origin}"));
    format!("{} {endpoints}{}", cluster.name, tls.chain(policies).collect::<String>())
}

/// Most fixtures give their Services no endpoints, which the lines of the clusters show.
fn report(key: &Key, report: &Report) -> String {
    let status = serde_json::to_value(&report.status).unwrap();
    let notable = |owner: &Value| {
        let conditions = owner["conditions"].as_array().into_iter().flatten();
        let notable = conditions.filter(|own| own["reason"] != own["type"] && own["reason"] != "NoConflicts");
        let notable = notable.filter(|own| own["reason"] != "NoEndpoints");
        notable.map(|own| format!(" {}={}/{}", own["type"], own["status"], own["reason"])).collect::<String>()
    };
    let each = |field: &str| status[field].as_array().into_iter().flatten();
    let listeners = each("listeners")
        .map(|own| format!("listener {} routes={}{}", own["name"], own["attachedRoutes"], notable(own)));
    let parents = each("parents").chain(each("ancestors")).map(|own| {
        let reference = own.get("parentRef").unwrap_or(&own["ancestorRef"]);
        (format!("{} {}", reference["kind"], reference["name"]), notable(own))
    });
    let parents =
        parents.filter(|(_, notable)| !notable.is_empty()).map(|(parent, notable)| format!("on {parent}{notable}"));
    let lines = listeners.chain(parents).map(|line| line.replace('"', ""));
    let problems = report.problems.iter().filter(|own| own.reason != "NoEndpoints");
    let problems = problems.map(|own| format!("{:?} at {}: {}", own.severity, own.pointer, own.message));
    let text = notable(&status).replace('"', "")
        + &lines.chain(problems).map(|line| format!("\n  {line}")).collect::<String>();
    if text.is_empty() { text } else { format!("{key}{text}\n") }
}
