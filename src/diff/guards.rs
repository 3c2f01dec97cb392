//! The requests that lose authentication: to another rule of their host, or by moving with their own.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{
    cover::{Host, Reach},
    routes::{Identity, cite, identity},
};
use crate::{
    model::{Action, Auth, PathMatch},
    resolve::Placed,
};

/// The rules that now get guarded requests of a host with fewer guards, each with what is lost.
pub fn bypasses<'a>(before: &Host, after: &'a Host) -> Vec<(&'a Placed, String)> {
    let guarded = before.routes.iter().filter(|placed| strictness(&placed.route.policies.auth) != [0; 4]);
    let rivals: Vec<_> = after.routes.iter().map(|placed| Reach::of(&placed.route)).collect();
    let mut found = Vec::new();
    for own in guarded.map(|placed| Reach::of(&placed.route)) {
        for rival in rivals.iter().filter(|rival| own.may_overlap(rival)) {
            if lost(&own.route.policies.auth, &rival.route.policies.auth).is_empty() {
                continue;
            }
            let both = [own.route, rival.route];
            let Some((was, is)) = before.winner(&both).zip(after.winner(&both)) else { continue };
            let has_regex = both.iter().any(|route| matches!(route.matcher.path, PathMatch::Regex(_)));
            let verb = if has_regex && identity(was) != identity(is) { "may lose" } else { "loses" };
            found.extend(loss(was, is, verb).map(|detail| (&**is, detail)));
        }
    }
    found
}

/// The matches of the old side, on whichever Gateway, port and hostname.
pub struct Former {
    all: HashMap<Identity, Vec<Arc<Placed>>>,
    gone: Vec<Arc<Placed>>,
}

impl Former {
    pub fn new(all: HashMap<Identity, Vec<Arc<Placed>>>, remaining: &HashSet<Identity>) -> Self {
        let gone = all.iter().filter(|(id, _)| !remaining.contains(*id)).flat_map(|(_, own)| own.clone()).collect();
        Self { all, gone }
    }

    /// What a match that is new in its place lacks of the guards that it had everywhere before. One that was nowhere
    /// succeeds a match that is gone if it has the same backends, and the same rule or the same requests.
    pub fn loss_of(&self, is: &Placed) -> Option<String> {
        if let Some(own) = self.all.get(&identity(is)) {
            let losses: Option<Vec<String>> = own.iter().map(|was| loss(was, is, "loses")).collect();
            return losses?.into_iter().min();
        }
        let succeeded = self.gone.iter().filter(|was| {
            let (old, new) = (&was.route, &is.route);
            (old.rule.name == new.rule.name || old.matcher == new.matcher) && old.rule.action == new.rule.action
        });
        succeeded.filter_map(|was| loss(was, is, "loses")).min()
    }
}

fn loss(was: &Placed, is: &Placed, verb: &str) -> Option<String> {
    let lost = lost(&was.route.policies.auth, &is.route.policies.auth);
    (!lost.is_empty() && matches!(is.route.rule.action, Action::Forward(_))).then(|| {
        let is_same = identity(was) == identity(is);
        let taken = if is_same { String::new() } else { format!(" for requests that went to {}", cite(was)) };
        format!("{verb} {}{taken}", lost.join(" and "))
    })
}

fn lost(old: &Auth, new: &Auth) -> Vec<&'static str> {
    let guards = ["jwt", "apiKey", "external", "authorization"].into_iter().zip(strictness(old)).zip(strictness(new));
    guards.filter(|((_, old), new)| new < old).map(|((guard, _), _)| guard).collect()
}

fn strictness(auth: &Auth) -> [usize; 4] {
    let jwt = auth.jwt.as_ref().map_or(0, |jwt| if jwt.requirement.optional { 1 } else { 2 });
    [jwt, auth.api_key.iter().len(), auth.external.iter().len(), auth.authorization.len()]
}
