//! Keeps a route or listener as it was while its new form needs something that the proxy rejects.
//!
//! One without a working earlier form goes out as it is: left out, its requests would fall through to a broader route.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::quarantine::Verdict;
use crate::snapshot::{Collection, Need, Part};

#[derive(Default)]
pub struct Holdback {
    /// What the proxy has no usable form of.
    pub missing: HashSet<Need>,
    /// The listeners before the last accepted ones, since a proxy asks for a secret only once it has the listener.
    pub earlier: Collection,
    /// One for each share that needs something missing.
    pub verdicts: Vec<Verdict>,
}

impl Holdback {
    /// `desired` with each share that needs something missing put back to a form that does not.
    pub fn filter(&mut self, desired: Collection, accepted: &Collection) -> Collection {
        let Self { missing, earlier, verdicts } = self;
        verdicts.clear();
        if missing.is_empty() {
            return desired;
        }
        let lack = |part: &Part| part.needs.iter().find(|need| missing.contains(*need)).cloned();
        let mut filtered = desired.clone();
        for resource in desired.values().filter(|resource| resource.parts.iter().any(|part| lack(part).is_some())) {
            let mut old = HashMap::<_, Vec<_>>::new();
            for form in [accepted.get(&resource.name), earlier.get(&resource.name)].into_iter().flatten() {
                form.parts.iter().for_each(|part| old.entry(&part.id).or_default().push(part));
            }
            let mut seen = HashSet::new();
            let parts = resource.parts.iter().filter_map(|part| {
                if lack(part).is_none() {
                    return Some(part.clone());
                }
                let old: Vec<_> = old.get(&part.id).into_iter().flatten().flat_map(|old| Part::shares(old)).collect();
                let shares = part.shares().into_iter().map(|share| {
                    let Some((r#type, name)) = lack(&share) else { return share };
                    if seen.insert(share.id.clone()) {
                        let reason = format!("it needs the {} {name}, which the proxy cannot use", r#type.label());
                        let resource = resource.name.clone();
                        verdicts.push(Verdict { resource, share: share.clone(), reason: reason.into() });
                    }
                    let working = old.iter().find(|old| old.id == share.id && lack(old).is_none());
                    working.cloned().unwrap_or(share)
                });
                part.with_shares(shares.collect())
            });
            if let Some(resource) = resource.with_parts(parts.collect()) {
                filtered.insert(Arc::new(resource));
            }
        }
        filtered
    }
}
