//! The requests that lose authentication: to another rule of their host, or by moving with their own.
//!
//! A rule that fails its requests counts with the guards that are written for it, since what it lacks may be kept
//! outside the files that are compared.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{
    Class, Finding, Side,
    cover::{Host, Requests},
    identity::{Identity, cite, identity},
};
use crate::{
    api::{Key, Kind},
    feature,
    model::{Action, PathMatch, Policies, Strictness},
    resolve::{PlacedMatch, Resolver},
};

/// What a rule demands of a request.
#[derive(Default)]
struct Guards {
    policies: Arc<Policies>,
    /// The AuthPolicies that its filters name, and that are not in the files.
    unseen: Vec<Key>,
}

/// The old side and the new.
pub type Sides<'a> = [Side<'a>; 2];

/// The rules that now get guarded requests of a host with fewer guards, each with what is lost.
pub fn bypasses<'a>(sides: Sides, before: &Host, after: &'a Host) -> Vec<(&'a PlacedMatch, String)> {
    let rivals: Vec<_> = after.routes.iter().map(|own| (Requests::of(&own.route), Guards::of(sides[1], own))).collect();
    let mut found = Vec::new();
    for placed in &before.routes {
        let guards = Guards::of(sides[0], placed);
        if guards.policies.guards.is_empty() && guards.unseen.is_empty() {
            continue;
        }
        let own = Requests::of(&placed.route);
        for (rival, _) in rivals.iter().filter(|(rival, new)| own.may_overlap(rival) && !guards.lost(new).is_empty()) {
            let both = [own.route, rival.route];
            let Some((was, is)) = before.winner(&both).zip(after.winner(&both)) else { continue };
            let has_regex = both.iter().any(|route| matches!(route.matcher.path, PathMatch::Regex(_)));
            let verb = if has_regex && identity(was) != identity(is) { "may lose" } else { "loses" };
            found.extend(loss(sides, was, is, verb).map(|detail| (&**is, detail)));
        }
    }
    found
}

/// The matches of the old side, on whichever Gateway, port and hostname.
pub struct Former {
    all: HashMap<Identity, Vec<Arc<PlacedMatch>>>,
    gone: Vec<Arc<PlacedMatch>>,
}

impl Former {
    pub fn new(all: HashMap<Identity, Vec<Arc<PlacedMatch>>>, remaining: &HashSet<Identity>) -> Self {
        let gone = all.iter().filter(|(id, _)| !remaining.contains(*id)).flat_map(|(_, own)| own.clone()).collect();
        Self { all, gone }
    }

    /// What a match that is new in its place lacks of the guards that it had everywhere before. One that was nowhere
    /// succeeds a match that is gone if it has the same backends, and the same rule or the same requests.
    pub fn loss_of(&self, sides: Sides, is: &PlacedMatch) -> Option<String> {
        if let Some(own) = self.all.get(&identity(is)) {
            let losses: Option<Vec<String>> = own.iter().map(|was| loss(sides, was, is, "loses")).collect();
            return losses?.into_iter().min();
        }
        let succeeded = self.gone.iter().filter(|was| {
            let (old, new) = (&was.route, &is.route);
            let either_fails = [old, new].iter().any(|route| matches!(route.rule.action, Action::Fail(_)));
            (old.rule.name == new.rule.name || old.matcher == new.matcher)
                && (either_fails || old.rule.action == new.rule.action)
        });
        succeeded.filter_map(|was| loss(sides, was, is, "loses")).min().or_else(|| self.exposure(sides, is))
    }

    /// A match whose name and requests both changed is known by its backends, unless they were as open before.
    fn exposure(&self, sides: Sides, is: &PlacedMatch) -> Option<String> {
        let action = &is.route.rule.action;
        let is_alike =
            |was: &&Arc<PlacedMatch>| matches!(action, Action::Forward(_)) && was.route.rule.action == *action;
        let loses = |was: &Arc<PlacedMatch>| loss(sides, was, is, "may lose");
        let first = self.gone.iter().filter(is_alike).filter_map(loses).min()?;
        self.all.values().flatten().filter(is_alike).all(|was| loses(was).is_some()).then_some(first)
    }
}

/// The targets that lose a guard, and whose routes the files do not show since they are kept elsewhere.
pub fn out_of_sight([old, new]: Sides) -> Vec<Finding> {
    let [before, after] = [old, new].map(|side| side.translator.inspect(Resolver::all_guards));
    let mut kept: HashMap<_, Vec<_>> = HashMap::new();
    for (policy, target) in after.iter().flat_map(|policy| policy.targets.iter().map(move |own| (policy, own))) {
        kept.entry((&target.key, target.section.clone())).or_default().extend(policy.guards());
    }
    let in_files: HashSet<&Key> = [old, new].iter().flat_map(|side| side.files.objects.keys()).collect();
    let has_routes = in_files.iter().any(|key| matches!(key.kind, Kind::HttpRoute | Kind::GrpcRoute | Kind::Ingress));
    let mut findings = Vec::new();
    for (policy, target) in before.iter().flat_map(|policy| policy.targets.iter().map(move |own| (policy, own))) {
        let (key, is_parent) = (&target.key, matches!(target.key.kind, Kind::Gateway | Kind::ListenerSet));
        let unseen = match in_files.contains(key) {
            false => "which is",
            true if is_parent && !has_routes && new.files.objects.contains_key(key) => "whose routes are",
            true => continue,
        };
        let left = || [None, target.section.clone()].into_iter().filter_map(|own| kept.get(&(key, own))).flatten();
        let is_lost = |(field, was): &(&str, Strictness)| {
            *was > Strictness::Off && !left().any(|(other, is)| other == field && is >= was)
        };
        let lost: Vec<_> = policy.guards().filter(is_lost).map(|(field, _)| field).collect();
        if !lost.is_empty() {
            let detail = format!("{key}, {unseen} not in the files, loses {}", lost.join(" and "));
            findings.push(Finding::at(Class::Unprotected, old, &policy.key, "/spec/targetRefs", detail));
        }
    }
    findings
}

fn loss([old, new]: Sides, was: &PlacedMatch, is: &PlacedMatch, verb: &str) -> Option<String> {
    let (lost, is_same) = (Guards::of(old, was).lost(&Guards::of(new, is)), identity(was) == identity(is));
    let only_redirects = matches!(is.route.rule.action, Action::Redirect(_) | Action::Respond(_)) && !is_same;
    (!lost.is_empty() && !only_redirects).then(|| {
        let taken = if is_same { String::new() } else { format!(" for requests that went to {}", cite(was)) };
        format!("{verb} {}{taken}", lost.join(" and "))
    })
}

impl Guards {
    fn of(side: Side, placed: &PlacedMatch) -> Self {
        let fails = matches!(placed.route.rule.action, Action::Fail(_));
        let unseen = if fails { side.translator.inspect(|db| db.absent_policies(placed)) } else { Vec::new() };
        Self { policies: placed.route.policies.clone(), unseen }
    }

    fn lost(&self, new: &Self) -> Vec<String> {
        let (old_guards, new_guards) = (&self.policies.guards, &new.policies.guards);
        let is_closed = new.policies.settings.iter().next().is_none();
        let weakened = feature::differences(&self.policies.settings, &new.policies.settings).weakened;
        let mut fields = Vec::new();
        for (field, strictness) in old_guards.iter().filter(|(_, strictness)| *strictness > Strictness::Off) {
            let as_strict = |guards: &[(&str, Strictness)]| {
                guards.iter().filter(|(other, own)| other == field && own >= strictness).count()
            };
            let is_added = |other| {
                let [was, is] = [old_guards, new_guards].map(|guards| guards.contains(&(other, Strictness::Required)));
                is && !was
            };
            let admits_more = !is_closed
                && (weakened.iter().any(|own| own.name == *field) || feature::alternative(field).is_some_and(is_added));
            if (as_strict(new_guards) < as_strict(old_guards) || admits_more) && !fields.contains(&field.to_string()) {
                fields.push(field.to_string());
            }
        }
        let demands_any = new_guards.iter().any(|(_, strictness)| *strictness == Strictness::Required);
        let unseen = self.unseen.iter().filter(|policy| !demands_any && !new.unseen.contains(policy));
        fields.into_iter().chain(unseen.map(Key::to_string)).collect()
    }
}
