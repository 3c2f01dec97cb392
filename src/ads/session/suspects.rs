//! What may be at fault in a rejected response, and what may be said of Envoy's reason.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{
    precedents::Place,
    rewrite::{Earlier, Form},
};
use crate::snapshot::{Collection, Difference, Resource, Type};

const REASON_CHARS: usize = 1000;
const SENSITIVE_REASON: &str = "the reason is not shown, since it may quote a secret; the proxy's own log has it";

/// A form in one resource that differs from what the proxy last accepted.
pub struct Suspect {
    pub form: Form,
    /// The first of its places.
    pub place: Place,
    /// The resource as the proxy accepted it, if that holds a form of the share that was not closed.
    pub last_good: Option<Arc<Resource>>,
    /// Whether Envoy's error names one of its places.
    pub is_named: bool,
}

/// In the order of the response.
pub fn find(changes: &[Difference], error: &str) -> Vec<Suspect> {
    let named = words(error);
    changes.iter().filter_map(|change| Some(find_in(change.old, change.new?, &named))).flatten().collect()
}

fn find_in(old: Option<&Arc<Resource>>, new: &Resource, named: &HashSet<&str>) -> Vec<Suspect> {
    let (mut earlier, mut suspects, mut positions) = (Earlier::new(old), Vec::new(), HashMap::new());
    for part in &new.parts {
        if earlier.part(part).is_some_and(|old| Arc::ptr_eq(old, part) || old.is_like(part)) {
            continue;
        }
        for share in part.shares() {
            let before = earlier.share(part, &share);
            if before.as_ref().is_some_and(|before| before.bytes == share.bytes) {
                continue;
            }
            let form = Form::of(&share);
            let position = *positions.entry(form.clone()).or_insert_with(|| {
                let place = Place { r#type: new.r#type, resource: new.name.clone(), part: part.id.clone() };
                suspects.push(Suspect { form, place, last_good: None, is_named: false });
                suspects.len() - 1
            });
            let suspect = &mut suspects[position];
            suspect.is_named |= named.contains(&*part.id);
            if before.is_some_and(|before| before.closure.is_none()) {
                suspect.last_good = old.cloned();
            }
        }
    }
    // A new host repeats the routes of wider ones, which the proxy has accepted there.
    let ids: HashSet<_> = positions.keys().map(|form| &form.id).collect();
    let parts = old.iter().flat_map(|old| &old.parts).filter(|part| part.share_ids().any(|id| ids.contains(id)));
    let accepted: HashSet<_> = parts.flat_map(|part| part.shares()).map(|share| Form::of(&share)).collect();
    suspects.retain(|suspect| !accepted.contains(&suspect.form));
    suspects
}

/// Groups those that stand or fall together, as a route does in each of its tables.
pub fn alike(suspects: Vec<Suspect>) -> Vec<Vec<Suspect>> {
    let (mut groups, mut positions) = (Vec::<Vec<Suspect>>::new(), HashMap::new());
    for suspect in suspects {
        let position = *positions.entry(suspect.form.clone()).or_insert(groups.len());
        groups.resize_with(positions.len(), Vec::new);
        groups[position].push(suspect);
    }
    groups
}

/// Envoy's reason for rejecting `changes` to `all`, unless it may quote a secret.
pub fn publishable(error: &str, changes: &[Difference], all: &Collection) -> Arc<str> {
    let is_sensitive = |it: &Arc<Resource>| it.r#type == Type::Secret || it.parts.iter().any(|part| part.sensitive);
    let mut changed = changes.iter().filter_map(|change| change.new).peekable();
    let may_quote = if changed.peek().is_some() { changed.any(is_sensitive) } else { all.values().any(is_sensitive) };
    if may_quote {
        return SENSITIVE_REASON.into();
    }
    error.trim().chars().take(REASON_CHARS).collect::<String>().into()
}

/// Whether the fault is the machine's, and may pass. Envoy says so only in words.
pub fn is_about_binding(error: &str) -> bool {
    error.contains("cannot bind") || error.contains("Address already in use")
}

fn words(error: &str) -> HashSet<&str> {
    let words = error.split(|char: char| char.is_whitespace() || "'\",()".contains(char));
    words.take(REASON_CHARS).map(|word| word.trim_end_matches([':', '.'])).collect()
}
