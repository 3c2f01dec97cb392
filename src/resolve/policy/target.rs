//! What a policy's `targetRefs` name.

use std::sync::Arc;

use crate::{
    api::{Key, Kind, Object, Problem, reason, reference::TargetRef},
    feature,
    resolve::{Resolver, reference::not_found},
};

#[derive(PartialEq)]
pub struct Target {
    /// The position in `targetRefs`.
    pub index: usize,
    pub key: Key,
    pub section: Option<Arc<str>>,
    pub fault: Option<(Fault, Problem)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    Absent,
    NoSuchSection,
    /// A listener that the policy's kind can do nothing for.
    NotHttp,
}

/// Those of kinds that we do not know are left out: only a BackendTLSPolicy's schema admits any.
pub fn targets(db: &Resolver, policy: &Key, references: &[TargetRef]) -> Vec<Target> {
    let target = |(index, reference): (usize, &TargetRef)| {
        let (key, section) = (reference.key(&policy.name)?, reference.section_name.as_deref());
        let fault = fault(db, policy.kind, &key, section, &format!("/spec/targetRefs/{index}"));
        Some(Target { index, key, section: section.map(Arc::from), fault })
    };
    references.iter().enumerate().filter_map(target).collect()
}

fn fault(db: &Resolver, kind: Kind, target: &Key, section: Option<&str>, at: &str) -> Option<(Fault, Problem)> {
    let Some(object) = db.objects.get(target) else {
        return Some((Fault::Absent, not_found(target, at).because(reason::TARGET_NOT_FOUND)));
    };
    let (section, at) = (section?, format!("{at}/sectionName"));
    let listeners = match &object {
        Object::Gateway(gateway) => &gateway.spec.listeners[..],
        Object::ListenerSet(set) => &set.spec.listeners,
        _ => &[],
    };
    let (what, names): (_, Vec<&str>) = match &object {
        Object::Route(route) => ("rule", route.spec.rules.iter().filter_map(|rule| rule.name.as_deref()).collect()),
        Object::Service(service) => ("port", service.spec.ports.iter().map(|port| &*port.name).collect()),
        Object::Backend(_) | Object::Ingress(_) => ("section", Vec::new()),
        _ => ("listener", listeners.iter().map(|listener| &*listener.name).collect()),
    };
    let closes = if feature::is_strict(kind) { ", so all of it is closed" } else { "" };
    if !names.contains(&section) {
        let message = format!("{target} has no {what} named {section}{closes}");
        let choices = names.iter().filter(|name| !name.is_empty()).map(|name| format!(", or use {name}"));
        let remedy = format!("remove sectionName{}", choices.collect::<String>());
        return Some((Fault::NoSuchSection, Problem::new(reason::TARGET_NOT_FOUND, &at, message, remedy)));
    }
    let listener = listeners.iter().find(|listener| listener.name == section)?;
    (matches!(kind, Kind::TrafficPolicy | Kind::ExtensionPolicy) && !listener.protocol.starts_with("HTTP")).then(|| {
        let message = format!("the listener {section} carries no requests that this {kind} could apply to");
        (Fault::NotHttp, Problem::new("Invalid", &at, message, "target an HTTP or HTTPS listener"))
    })
}
