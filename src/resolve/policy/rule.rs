//! The policies in force on one rule of a route.

use std::{cell::RefCell, collections::HashMap, rc::Rc, sync::Arc};

use super::applied::{Applied, Effect, applied};
use super::{
    Policy,
    listener::settings_of,
    precedence::{Level, decide, named, on_listeners, on_object},
};
use crate::{
    api::{Key, Kind, Name},
    feature::{ClientAuthorities, ExternalAuth, ListenerTimeouts, Objection, Place},
    model::{Policies, Retry, Settings, Strictness, Timeouts, Upstream},
    resolve::{
        Resolver,
        cluster::client_certificate,
        listener::{Listener, Protocol},
        rules::ResolvedRule,
        status::Note,
        tls,
    },
};

/// The kinds of policy that bear on requests.
const KINDS: [Kind; 3] = [Kind::AuthPolicy, Kind::TrafficPolicy, Kind::ExtensionPolicy];

/// The stacks of policies that this batch has decided. Rules under the same policies share one.
#[derive(Default)]
pub struct Stacks(RefCell<HashMap<Members, Rc<Stack>>>);

/// With their Gateway.
type Members = (Name, Vec<Member>);

/// A policy's level, its address, and whether it closes its target.
type Member = (usize, *const Policy, bool);

struct Stack {
    /// Keeps the addresses in its key from passing to other policies.
    levels: Vec<Level>,
    policies: Arc<Policies>,
    is_closed: bool,
    notes: Vec<(Key, Note)>,
}

/// What is in force on a rule, and whether a guard that cannot be applied closes it.
pub fn on_rule(
    db: &Resolver,
    gateway: &Name,
    listener: &Listener,
    route: &Key,
    rule: &ResolvedRule,
    notes: &mut Vec<(Key, Note)>,
) -> (Arc<Policies>, bool) {
    let stack = db.stacks.get(gateway, levels_on_rule(db, gateway, listener, route, rule));
    notes.extend(stack.notes.iter().cloned());
    let (mut policies, mut is_closed) = (stack.policies.clone(), stack.is_closed);
    if let Some(own) = &rule.external_auth {
        let policies = Arc::make_mut(&mut policies);
        policies.guards.push((ExternalAuth::FIELD, Strictness::Required));
        own.settings.iter().for_each(|setting| policies.settings.add(setting.clone()));
    }

    let place = Place {
        settings: &policies.settings,
        listener_settings: &|| settings_of(db, gateway, listener),
        is_https: listener.protocol == Some(Protocol::Https),
        validates_clients: &|| {
            tls::validates_clients(db, listener)
                || settings_of(db, gateway, listener).get::<ClientAuthorities>().is_some()
                    && listener.protocol == Some(Protocol::Https)
        },
    };
    let attached = stack.levels.iter().flatten().filter(|_| !stack.is_closed);
    for (policy, own) in attached.flat_map(|own| own.policy.fields.iter().map(|field| (&own.policy, field))) {
        let in_force = own.setting.as_ref().filter(|own| place.settings.iter().any(|setting| setting == *own));
        if let Some(objection) = in_force.and_then(|setting| (own.field.object)(setting, &place)) {
            is_closed |= matches!(objection, Objection::Closes(_));
            notes.push((
                policy.key.clone(),
                Note::Objects { gateway: gateway.clone(), field: own.field.name, objection },
            ));
        }
    }
    if is_closed {
        return (Arc::new(Policies { settings: Settings::default(), ..Policies::clone(&policies) }), true);
    }

    let cuts_short = |patience| {
        settings_of(db, gateway, listener).get().cloned().unwrap_or_else(ListenerTimeouts::default).cuts_short(patience)
    };
    if policies.settings.upstreams().any(Upstream::varies_with_client_certificate) {
        Arc::make_mut(&mut policies).client_certificate = client_certificate(db, gateway).map(|own| own.name.clone());
    }
    if rule.timeouts != Timeouts::default() {
        let (own, inherited) = (rule.timeouts, policies.settings.get().copied().unwrap_or_default());
        let (first, second) =
            if stack.policies.locked.get::<Timeouts>().is_some() { (inherited, own) } else { (own, inherited) };
        Arc::make_mut(&mut policies).settings.replace(Timeouts {
            request: first.request.or(second.request),
            backend_request: first.backend_request.or(second.backend_request),
            idle: inherited.idle,
        });
    }
    if let Some(own) = rule.retry.as_deref().filter(|_| stack.policies.locked.get::<Retry>().is_none()) {
        Arc::make_mut(&mut policies).settings.replace(own.clone());
    }
    let timeouts: Timeouts = policies.settings.get().copied().unwrap_or_default();
    if let Some(patience) = policies.patience().filter(|_| timeouts.idle.is_none() && !rule.model.grpc)
        && cuts_short(patience)
    {
        Arc::make_mut(&mut policies).settings.replace(Timeouts { idle: Some(patience), ..timeouts });
    }
    (policies, false)
}

impl Stacks {
    fn get(&self, gateway: &Name, levels: Vec<Level>) -> Rc<Stack> {
        let members = levels.iter().enumerate().flat_map(|(level, equals)| {
            equals.iter().map(move |attached| (level, Arc::as_ptr(&attached.policy), attached.closes))
        });
        let key = (gateway.clone(), members.collect());
        self.0.borrow_mut().entry(key).or_insert_with(|| Rc::new(Stack::new(gateway, levels))).clone()
    }

    pub fn end_batch(&self) {
        self.0.take();
    }
}

impl Stack {
    fn new(gateway: &Name, levels: Vec<Level>) -> Self {
        let decision = decide(&levels);
        let (is_broken, unmet) = (levels.iter().flatten().any(|attached| attached.closes), decision.unmet());
        let is_closed = is_broken || !unmet.is_empty();
        let mut notes = Vec::new();
        let losers = if is_closed { &unmet } else { &decision.overruled };
        for ((policy, own), by) in losers.iter().filter(|_| !is_broken) {
            let (gateway, field, by) = (gateway.clone(), own.field.name, by.key.clone());
            let note =
                if is_closed { Note::Unmet { gateway, field, by } } else { Note::Overruled { gateway, field, by } };
            notes.push((policy.key.clone(), note));
        }
        let guards = decision.chosen.iter().filter_map(|(_, own)| own.as_guard()).collect();
        let locked = decision.chosen.iter().filter(|(policy, _)| policy.locked);
        let locked = locked.filter_map(|(_, own)| own.setting.clone()).collect();
        let mut policies = Policies { settings: decision.settings(), locked, guards, ..Policies::default() };
        decision.origins(&mut policies.origins);
        Self { policies: Arc::new(policies), is_closed, notes, levels }
    }
}

/// Whether any guard bears on the rule, or would if it existed.
pub fn is_guarded(db: &Resolver, gateway: &Name, listener: &Listener, route: &Key, rule: &ResolvedRule) -> bool {
    guards(rule, levels_on_rule(db, gateway, listener, route, rule))
}

/// Whether one does, apart from those of its listeners.
pub fn has_own_guard(db: &Resolver, route: &Key, rule: &ResolvedRule) -> bool {
    guards(rule, on_object(db, Kind::AuthPolicy, route, rule.section.as_deref().as_slice()))
}

fn guards(rule: &ResolvedRule, levels: impl IntoIterator<Item = Level>) -> bool {
    !rule.auth_policies.is_empty()
        || rule.external_auth.is_some()
        || levels.into_iter().flatten().any(|attached| attached.policy.is_guard)
}

/// The broadest of each kind first.
pub fn levels_on_rule(
    db: &Resolver,
    gateway: &Name,
    listener: &Listener,
    route: &Key,
    rule: &ResolvedRule,
) -> Vec<Level> {
    let of_kind = |kind| {
        let mut levels = on_listeners(db, kind, gateway, &[listener]);
        levels.push(named(db, kind, rule.made_policies()));
        levels.extend(on_object(db, kind, route, rule.section.as_deref().as_slice()));
        levels.push(named(db, kind, &rule.auth_policies));
        levels
    };
    KINDS.into_iter().flat_map(of_kind).collect()
}

pub fn applied_on_rule(
    db: &Resolver,
    gateway: &Name,
    listener: &Listener,
    route: &Key,
    rule: &ResolvedRule,
) -> Vec<Applied> {
    let levels = levels_on_rule(db, gateway, listener, route, rule);
    let broken = levels.iter().flatten().filter(|attached| attached.closes).map(|own| (&own.policy, "targetRefs"));
    let unmet = decide(&levels).unmet().into_iter().map(|((policy, own), _)| (policy, own.field.name));
    let closing: Vec<_> = (broken.chain(unmet))
        .map(|(policy, field)| Applied { policy: policy.key.clone(), field, effect: Effect::Closes })
        .collect();
    if closing.is_empty() { applied(&levels) } else { closing }
}
