//! Whatever is edited, passed, taken back or undone, no revision leaves open what was guarded when it was last written.

use std::{collections::BTreeMap, sync::LazyLock};

use jiff::Timestamp;
use proptest::{
    collection::vec,
    prelude::*,
    sample::{select, subsequence},
    strategy::Union,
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

const OUTER: &str = "{name: outer, protocol: HTTP, port: 8080}";
const INNER: &str = "{name: inner, protocol: HTTP, port: 8082}";
const TCP: &str = "{name: tcp, protocol: TCP, port: 8083}";
const PATHS: [&str; 2] = ["/x", "/y"];
const BY_ADDRESS: &str = "authorization: {rules: [{action: Allow, clientCIDRs: [10.0.0.0/8]}]}";
/// It holds a key, and so cannot be pinned.
const BY_TOKEN: &str = r#"jwt: {providers: [{name: idp, jwks: {inline: '{"keys": [{"kty": "EC", "crv": "P-256", "x": "AQ", "y": "AQ"}]}'}}]}"#;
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

fn gateway(name: &'static str, listeners: &[&str]) -> Edit {
    (Kind::Gateway, name, Some(format!("gatewayClassName: chancery, listeners: [{}]", listeners.join(", "))))
}

fn route(name: &'static str, parent: &str, path: &str) -> Edit {
    let rule = format!("{{matches: [{{path: {{value: {path}}}}}], {BACKEND}}}");
    (Kind::HttpRoute, name, Some(format!("parentRefs: [{{name: {parent}}}], rules: [{rule}]")))
}

fn tcp_route() -> Edit {
    (Kind::TcpRoute, "t", Some(format!("parentRefs: [{{name: web}}], rules: [{{{BACKEND}}}]")))
}

fn guard(name: &'static str, target: &str, fields: &str) -> Edit {
    let targets = format!("targetRefs: [{{group: gateway.networking.k8s.io, kind: {target}}}]");
    (Kind::AuthPolicy, name, Some(format!("{targets}, {fields}")))
}

fn or_deleted(edit: impl Strategy<Value = Edit>) -> impl Strategy<Value = Edit> {
    (edit, prop::bool::weighted(0.7)).prop_map(|((kind, name, spec), stays)| (kind, name, spec.filter(|_| stays)))
}

fn edits() -> [BoxedStrategy<Edit>; 6] {
    let routes = |name| {
        let parents = select(&["web", "web, sectionName: inner", "other"][..]);
        or_deleted((parents, select(&PATHS[..])).prop_map(move |(parent, path)| route(name, parent, path))).boxed()
    };
    let targets = &[
        "HTTPRoute, name: a",
        "HTTPRoute, name: b",
        "TCPRoute, name: t",
        "Gateway, name: web",
        "Gateway, name: web, sectionName: inner",
        "Gateway, name: web, sectionName: tcp",
        "Gateway, name: other",
    ];
    let guards = |name| {
        let fields = prop_oneof![4 => Just(BY_ADDRESS), 1 => Just(BY_TOKEN)];
        or_deleted((select(&targets[..]), fields).prop_map(move |(target, fields)| guard(name, target, fields))).boxed()
    };
    let gateways = subsequence(&[OUTER, INNER, TCP][..], 1..=3).prop_map(|listeners| gateway("web", &listeners));
    [gateways.boxed(), routes("a"), routes("b"), or_deleted(Just(tcp_route())).boxed(), guards("g"), guards("h")]
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        6 => vec(Union::new(edits()), 1..4).prop_map(Step::Apply),
        3 => Just(Step::Begin),
        1 => Just(Step::Pass),
        1 => Just(Step::Fail),
        2 => select(&[Verb::Undo, Verb::Undo, Verb::Promote, Verb::Pause, Verb::Resume][..]).prop_map(Step::Obey),
    ]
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
            gateway("other", &[OUTER]),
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

fn assert_nothing_opens(is_governed: bool, first: &[Edit], steps: &[Step]) {
    let mut run = Run::new(is_governed, first);
    for (number, step) in (1..).zip(steps) {
        run.take(number, step);
        let mut served = run.translator.inspect(places);
        for (revision, forms) in ["stable revision", "candidate"].into_iter().zip(run.revisions()) {
            let changes = forms.into_iter().map(|(key, form)| form.0.map_or(Change::Delete(key), Change::Put));
            for (place, is_open) in run.translator.suppose(changes.collect(), |db, _| places(db)).answer {
                let was_guarded = run.written.get(&place) == Some(&false);
                assert!(!is_open || !was_guarded, "after step {number} of {steps:?}, the {revision} opens {place:?}");
                served.insert(place, is_open);
            }
        }
        // A route that stays and loses its guards while nothing serves it is meant to be open.
        let is_deleted = |route: &Key| run.translator.inspect(|db| db.object(route).is_none());
        run.written.retain(|place, _| served.contains_key(place) || is_deleted(&place.1));
    }
}

proptest! {
    #![proptest_config(Config { cases: 256, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_history_opens_anything(is_governed in prop::bool::weighted(0.8), first in edits(), steps in vec(step(), 1..12)) {
        assert_nothing_opens(is_governed, &first, &steps);
    }
}

/// Too rare for the property to meet in its few cases.
#[test]
fn a_listener_that_goes_together_with_a_guard_opens_nothing() {
    let (both, only_tcp) = (gateway("web", &[INNER, TCP]), gateway("web", &[TCP]));
    let (a, on_a) = (route("a", "web", "/x"), |fields| guard("g", "HTTPRoute, name: a", fields));
    let case = |first: Vec<Edit>, mut steps: Vec<Step>| {
        steps.push(Step::Apply(vec![only_tcp.clone(), (Kind::AuthPolicy, "g", None)]));
        assert_nothing_opens(true, &[vec![both.clone()], first].concat(), &steps);
    };
    case(Vec::new(), vec![Step::Apply(vec![a.clone(), on_a(BY_ADDRESS)]), Step::Begin]);
    case(vec![a.clone(), on_a(BY_TOKEN)], vec![Step::Apply(vec![route("a", "web", "/y")])]);
    case(vec![a, guard("g", "Gateway, name: other", BY_ADDRESS)], vec![Step::Apply(vec![on_a(BY_TOKEN)])]);

    let first = [both, tcp_route(), guard("g", "Gateway, name: web, sectionName: inner", BY_ADDRESS)];
    assert_nothing_opens(true, &first, &[Step::Apply(vec![only_tcp])]);
}
