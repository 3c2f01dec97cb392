//! Whatever is edited, passed, taken back or undone, no revision leaves open what was guarded when it was last written.

use std::{collections::BTreeMap, sync::LazyLock};

use jiff::Timestamp;
use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

use super::{
    Command, Rollouts, Verb,
    form::{Forms, Keys},
    guards::Access,
    plan::{Failure, Ruling},
};
use crate::{
    api::{Change, Key, Kind, Name, Object, Port},
    files::Files,
    model::{Admitted, Frontend, Hostname},
    resolve::{ControllerSettings, Resolver, VirtualHostId},
    translate::{Touched, Translator},
};

const LISTENERS: [&str; 3] = [
    "{name: outer, protocol: HTTP, port: 8080}",
    "{name: inner, protocol: HTTP, port: 8082}",
    "{name: tcp, protocol: TCP, port: 8083}",
];
const PATHS: [&str; 2] = ["/x", "/y"];
const GUARDS: [&str; 2] = [
    "authorization: {rules: [{action: Allow, clientCIDRs: [10.0.0.0/8]}]}",
    // One with a key cannot be pinned.
    r#"jwt: {providers: [{name: idp, jwks: {inline: '{"keys": [{"kty": "EC", "crv": "P-256", "x": "AQ", "y": "AQ"}]}'}}]}"#,
];
const BACKEND: &str = "backendRefs: [{group: chancery.dev, kind: Backend, name: blue}]";

/// A kind, a name and a spec. Without a spec, the object is deleted.
type Edit = (Kind, &'static str, Option<String>);

#[derive(Clone, Debug)]
enum Step {
    Apply(Vec<Edit>),
    Begin,
    Pass,
    Fail,
    Obey(Verb),
}

fn gateway() -> impl Strategy<Value = Edit> {
    proptest::sample::subsequence(&LISTENERS[..], 1..=3).prop_map(|listeners| {
        (Kind::Gateway, "web", Some(format!("gatewayClassName: chancery, listeners: [{}]", listeners.join(", "))))
    })
}

fn route(name: &'static str) -> impl Strategy<Value = Edit> {
    let spec =
        (select(&["web", "web, sectionName: inner", "other"][..]), select(&PATHS[..])).prop_map(|(parent, path)| {
            format!("parentRefs: [{{name: {parent}}}], rules: [{{matches: [{{path: {{value: {path}}}}}], {BACKEND}}}]")
        });
    proptest::option::weighted(0.7, spec).prop_map(move |spec| (Kind::HttpRoute, name, spec))
}

fn tcp_route() -> impl Strategy<Value = Edit> {
    let spec = format!("parentRefs: [{{name: web}}], rules: [{{{BACKEND}}}]");
    proptest::option::of(Just(spec)).prop_map(|spec| (Kind::TcpRoute, "t", spec))
}

fn guard(name: &'static str) -> impl Strategy<Value = Edit> {
    let targets = &[
        "HTTPRoute, name: a",
        "HTTPRoute, name: b",
        "TCPRoute, name: t",
        "Gateway, name: web",
        "Gateway, name: web, sectionName: inner",
        "Gateway, name: web, sectionName: tcp",
        "Gateway, name: other",
    ];
    let spec = (select(&targets[..]), prop::bool::weighted(0.2)).prop_map(|(target, has_key)| {
        format!("targetRefs: [{{group: gateway.networking.k8s.io, kind: {target}}}], {}", GUARDS[usize::from(has_key)])
    });
    proptest::option::weighted(0.7, spec).prop_map(move |spec| (Kind::AuthPolicy, name, spec))
}

fn history() -> impl Strategy<Value = (bool, Vec<Edit>, Vec<Step>)> {
    let edit = prop_oneof![gateway(), route("a"), route("b"), tcp_route(), guard("g"), guard("h")];
    let step = prop_oneof![
        6 => vec(edit, 1..4).prop_map(Step::Apply),
        3 => Just(Step::Begin),
        1 => Just(Step::Pass),
        1 => Just(Step::Fail),
        2 => select(&[Verb::Undo, Verb::Undo, Verb::Promote, Verb::Pause, Verb::Resume][..]).prop_map(Step::Obey),
    ];
    let first = (gateway(), route("a"), route("b"), tcp_route(), guard("g"), guard("h"));
    (prop::bool::weighted(0.8), first.prop_map(|own| <[_; 6]>::from(own).into()), vec(step, 1..12))
}

fn change((kind, name, spec): &Edit) -> Change {
    let Some(spec) = spec else { return Change::Delete(kind.key(&Name::new("default", *name))) };
    let version = match kind {
        Kind::Gateway | Kind::HttpRoute | Kind::TcpRoute => "gateway.networking.k8s.io/v1",
        _ => "chancery.dev/v1alpha1",
    };
    let text = format!("{{apiVersion: {version}, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}}}}}");
    let (changes, view) = Files::load_text("edit.yaml", &text);
    let is_it = |own: &Change| matches!(own, Change::Put(object) if object.key().kind == *kind);
    changes.into_iter().find(is_it).unwrap_or_else(|| panic!("{text}: {}", serde_json::json!(view.faults)))
}

static WEB: LazyLock<Name> = LazyLock::new(|| Name::new("default", "web"));

/// A port, a route and its path.
type Place = (u16, Key, &'static str);

/// Whether each place that `web` has is open to all.
fn places(db: &Resolver) -> BTreeMap<Place, bool> {
    let (mut all, any) = (BTreeMap::new(), Hostname::new(None));
    for port in [8080, 8082] {
        let frontend = Frontend { https: false, port };
        let rules = db.requests_for(&VirtualHostId {
            gateway: WEB.clone(),
            frontend,
            listener: any.clone(),
            domain: any.clone(),
        });
        for path in PATHS {
            let route = rules.iter().map(|own| &own.route).find(|own| own.matcher.path.takes(path));
            all.extend(route.map(|own| ((port, own.rule.origin.clone(), path), !own.is_guarded())));
        }
    }
    let access = Access::of(db, &WEB, &Touched { ports: vec![(WEB.clone(), Port::tcp(8083))], ..Touched::default() });
    for (doors, origins) in access.ports.values() {
        let is_open = doors.iter().any(|door| !door.is_shut && door.admitted == Admitted::All);
        all.extend(origins.iter().filter(|key| key.kind.is_route()).map(|key| ((8083, key.clone(), ""), is_open)));
    }
    all
}

struct Run {
    translator: Translator,
    rollouts: Rollouts,
    /// As its port and path were last written, on whichever route.
    written: BTreeMap<Place, bool>,
}

impl Run {
    fn new(is_governed: bool, first: &[Edit]) -> Self {
        let policy = "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: web}]";
        let fixed = [
            (Kind::Backend, "blue", Some("endpoints: [{address: 127.0.0.1, port: 9001}]".into())),
            (Kind::Gateway, "other", Some(format!("gatewayClassName: chancery, listeners: [{}]", LISTENERS[0]))),
            (Kind::RolloutPolicy, "web", is_governed.then(|| policy.into())),
        ];
        let mut translator = Translator::new(ControllerSettings {
            controller_name: "chancery.dev/gateway-controller".into(),
            bind_address: [127, 0, 0, 1].into(),
            is_ipv6_only: false,
            reserved_ports: Vec::new(),
            tenants: None,
            rate_limit_service: None,
            adopted_classes: Vec::new(),
            fetches: false,
        });
        let class = serde_json::json!({"metadata": {"name": "chancery"}, "spec": {"controllerName": "chancery.dev/gateway-controller"}});
        translator.apply(vec![Change::Put(Object::parse(Kind::GatewayClass, class))]);
        let mut run = Self {
            translator,
            rollouts: Rollouts::new(Default::default(), Default::default()),
            written: BTreeMap::new(),
        };
        run.take(0, &Step::Apply([&fixed[..], first].concat()));
        run
    }

    fn take(&mut self, number: usize, step: &Step) {
        let Self { translator, rollouts, written } = self;
        match (step, rollouts.plans.get_mut(&*WEB)) {
            (Step::Apply(edits), _) => drop(translator.apply(edits.iter().map(change).collect())),
            (Step::Obey(verb), _) => rollouts
                .board
                .command(WEB.clone(), Command { id: number.to_string(), verb: *verb, objects: Vec::new() }),
            (_, None) => {}
            (Step::Begin, Some(plan)) => translator.inspect(|db| {
                let queued = plan.queued(&plan.pinned(db), db);
                if plan.candidate.is_none() && !plan.is_paused && !queued.is_empty() {
                    plan.begin(db, queued, Timestamp::now());
                }
            }),
            (Step::Pass, Some(plan)) => translator.inspect(|db| plan.follow(db, Ruling::Pass, 1)),
            (Step::Fail, Some(plan)) => {
                let failure = Failure { suspects: Keys::new(), reason: "it fails".into() };
                translator.inspect(|db| plan.follow(db, Ruling::Fail(vec![failure]), 1));
            }
        }
        // Only a step begins a rollout, however slow the machine is.
        rollouts.active.values_mut().for_each(|local| local.queued_since = None);
        rollouts.step(translator, true, &|_| false);
        for ((port, route, path), is_open) in translator.inspect(places) {
            written.iter_mut().filter(|(own, _)| (own.0, own.2) == (port, path)).for_each(|(_, own)| *own = is_open);
            written.insert((port, route, path), is_open);
        }
    }

    /// The stable revision and the candidate, as forms.
    fn revisions(&self) -> Vec<Forms> {
        let Some(plan) = self.rollouts.plans.get(&*WEB) else { return Vec::new() };
        let pinned = self.translator.inspect(|db| plan.pinned(db));
        let candidate = plan.candidate.iter().map(|own| {
            let mut forms = pinned.clone();
            forms.extend(own.forms.clone());
            forms
        });
        [pinned.clone()].into_iter().chain(candidate).collect()
    }
}

proptest! {
    #![proptest_config(Config { cases: std::env::var("N").map_or(200, |n| n.parse().unwrap()), rng_seed: RngSeed::Fixed(std::env::var("S").map_or(1, |n| n.parse().unwrap())), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_revision_leaves_open_what_was_last_written_with_a_guard((is_governed, first, steps) in history()) {
        let mut run = Run::new(is_governed, &first);
        for (number, step) in steps.iter().enumerate() {
            run.take(number + 1, step);
            let mut served = run.translator.inspect(places);
            for (revision, forms) in ["stable revision", "candidate"].into_iter().zip(run.revisions()) {
                let changes = forms.into_iter().map(|(key, form)| form.0.map_or(Change::Delete(key), Change::Put));
                for (place, is_open) in run.translator.suppose(changes.collect(), |db, _| places(db)).answer {
                    let was_guarded = run.written.get(&place) == Some(&false);
                    prop_assert!(!is_open || !was_guarded, "after step {number}, {place:?} is open in the {revision}");
                    served.insert(place, is_open);
                }
            }
            // A route that stays and loses its guards while nothing serves it is meant to be open.
            let is_deleted = |route: &Key| run.translator.inspect(|db| db.object(route).is_none());
            run.written.retain(|place, _| served.contains_key(place) || is_deleted(&place.1));
        }
    }
}
