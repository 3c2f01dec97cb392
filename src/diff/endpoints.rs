//! The endpoints of the backends that both sides send traffic to.

use std::{collections::BTreeSet, sync::Arc};

use super::{Class, Finding, Side};
use crate::{
    api::{Name, Transport},
    model::{BackendPort, Upstream},
};

const ENDPOINTS_SHOWN: usize = 5;

pub fn findings(old: Side, new: Side) -> Vec<Finding> {
    let finding = |(gateway, backend, transport): &(Name, BackendPort, Transport)| {
        let [before, after] =
            [old, new].map(|side| BTreeSet::from_iter(side.translator.inspect(|db| db.endpoints(backend, *transport))));
        let detail = match before.intersection(&after).count() {
            _ if before == after => return None,
            0 => format!("has {} (before: {})", list(after.iter()), list(before.iter())),
            kept => {
                let (gained, lost) = (list(after.difference(&before)), list(before.difference(&after)));
                format!("gains {gained}, loses {lost}, and keeps {kept}")
            }
        };
        let finding = Finding::at(Class::Changed, new, &backend.key, "/spec/endpoints", detail);
        Some(Finding { gateway: gateway.to_string(), object: backend.to_string(), ..finding })
    };
    in_use(old).intersection(&in_use(new)).filter_map(finding).collect()
}

fn in_use(side: Side) -> BTreeSet<(Name, BackendPort, Transport)> {
    let mut used = BTreeSet::new();
    for (gateway, upstream) in side.translator.inspect(|db| db.upstreams.groups()) {
        let upstream = Arc::unwrap_or_clone(upstream);
        match upstream {
            Upstream::Backend { backend, .. } => used.extend([(gateway, backend, Transport::Tcp)]),
            Upstream::Udp { backends, .. } => {
                let valid = backends.iter().flat_map(|(_, backend)| backend);
                used.extend(valid.map(|backend| (gateway.clone(), backend.clone(), Transport::Udp)));
            }
            Upstream::Remote { .. } => {}
        }
    }
    used
}

fn list<'a>(mut endpoints: impl Iterator<Item = &'a String>) -> String {
    let shown: Vec<&str> = endpoints.by_ref().take(ENDPOINTS_SHOWN).map(String::as_str).collect();
    match endpoints.count() {
        _ if shown.is_empty() => "no endpoint".into(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
