//! Following a reference: its kind, its grant, and the namespaces that a parent admits.

use std::sync::Arc;

use kube::core::{Selector, SelectorExt};

use super::Resolver;
use crate::api::{
    Key, Kind, Manifest, Name, Problem, Spec,
    core::Namespace,
    gateway::{FromNamespaces, Namespaces},
    reason,
    reference::ObjectRef,
};

/// What `from` means by the reference at the pointer `at`. The first of `kinds` is the default.
pub fn follow(db: &Resolver, from: &Key, reference: &ObjectRef, kinds: &[Kind], at: &str) -> Result<Key, Problem> {
    let Some(to) = reference.key(&from.name, kinds[0]).filter(|to| kinds.contains(&to.kind)) else {
        let (group, kind) = (reference.group.as_deref(), reference.kind.as_deref());
        let message = format!("{} cannot be used here", in_group(kind.unwrap_or(kinds[0].name()), group.unwrap_or("")));
        let choices: Vec<String> = kinds.iter().map(|kind| in_group(kind.name(), kind.group())).collect();
        return Err(Problem::new("InvalidKind", at, message, format!("name {}", choices.join(", or "))));
    };
    permit(db, from, &to, at).and(Ok(to))
}

fn in_group(kind: &str, group: &str) -> String {
    format!("the kind {kind} of the group {group:?}")
}

pub fn permit(db: &Resolver, from: &Key, to: &Key, at: &str) -> Result<(), Problem> {
    let (here, there) = (&from.name.namespace, &to.name.namespace);
    // An Ingress names Services by URL or as a canary, and as in ingress-nginx needs no grant for them.
    let from = &if from.is_made() { Kind::Ingress.key(&from.name) } else { from.clone() };
    let is_open = from.kind == Kind::Ingress && to.kind == Kind::Service;
    if here == there || is_open || db.grants.values(there).iter().any(|grant| grant.spec.permits(from, to)) {
        return Ok(());
    }
    let remedy = format!(
        "add a ReferenceGrant in the namespace {there}, from {{group: {:?}, kind: {}, namespace: {here}}} to {{group: {:?}, kind: {}}}",
        from.kind.group(),
        from.kind,
        to.kind.group(),
        to.kind
    );
    Err(Problem::new(
        reason::REF_NOT_PERMITTED,
        at,
        format!("no ReferenceGrant permits this reference to {to}"),
        remedy,
    )
    .missing())
}

pub fn fetch<S: Spec>(db: &Resolver, key: &Key, at: &str) -> Result<Arc<Manifest<S>>, Problem> {
    let manifest = db.get::<S>(key).ok_or_else(|| not_found(key, at))?;
    match manifest.unreadable {
        None => Ok(manifest),
        Some(_) => Err(Problem::new("NotFound", at, format!("{key} cannot be read"), "correct that object")),
    }
}

pub fn not_found(key: &Key, at: &str) -> Problem {
    Problem::new("NotFound", at, format!("{key} does not exist"), "create it, or correct the name").missing()
}

/// Whether a parent in the namespace `own` takes children from `other`.
pub fn admits(db: &Resolver, namespaces: &Namespaces, default: FromNamespaces, own: &str, other: &str) -> bool {
    match namespaces.from.unwrap_or(default) {
        FromNamespaces::All => true,
        FromNamespaces::None => false,
        FromNamespaces::Same => own == other,
        FromNamespaces::Selector => {
            let namespace = db.get::<Namespace>(&Kind::Namespace.key(&Name::new("", other)));
            let mut labels = namespace.map(|namespace| namespace.spec.metadata.labels.clone()).unwrap_or_default();
            labels.insert("kubernetes.io/metadata.name".into(), other.into());
            let selector = namespaces.selector.clone().and_then(|selector| Selector::try_from(selector).ok());
            selector.is_some_and(|selector| selector.matches(&labels))
        }
    }
}
