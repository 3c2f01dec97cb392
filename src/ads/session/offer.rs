//! What one proxy should hold of one type: a snapshot's resources, and leftovers of earlier ones that it may still use.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Generation, standby::Standby};
use crate::snapshot::{Collection, Part, Resource, Resources, Type};

#[derive(Default)]
pub struct Offer {
    /// 0 until there is something to offer.
    generation: Generation,
    wanted: Collection,
    /// `wanted`, with the leftovers, the lost parts and the endpoints that stand by.
    served: Collection,
    leftovers: BTreeMap<Arc<str>, Leftover>,
    /// The parts that filters have lost, by filter and id, with the generation that first lacked each.
    lost_parts: BTreeMap<(Arc<str>, Arc<str>), (Generation, Leftover)>,
    standby: Standby,
    /// Names that the proxy has from an earlier stream and that are unknown here. Its routes may still use them.
    inherited: Option<(Vec<Arc<str>>, Leftover)>,
}

impl Offer {
    pub fn served(&self) -> Option<&Collection> {
        (self.generation > 0).then_some(&self.served)
    }

    pub fn generation(&self) -> Generation {
        self.generation
    }

    pub fn set(&mut self, r#type: Type, resources: &Resources, generation: Generation, now: Instant) {
        self.generation = generation;
        let wanted = resources.collection(r#type);
        let previous = std::mem::replace(&mut self.wanted, wanted.clone());
        // Nothing refers to a listener, and of an empty offer nothing can be left over.
        if r#type != Type::Listener && !self.served.is_empty() {
            for change in previous.changes_to(wanted) {
                let Some(new) = change.new else {
                    self.leftovers.insert(change.name.clone(), Leftover::default());
                    continue;
                };
                self.leftovers.remove(change.name);
                let served = match (r#type, change.old) {
                    (Type::Extension, _) => self.union(new),
                    (Type::Endpoint, Some(old)) => {
                        self.standby.follow(resources.of(Type::Cluster).get(change.name), old, new, now);
                        self.standby.serve(new)
                    }
                    _ => new.clone(),
                };
                self.served.insert(served);
            }
        }
        self.share();
        if r#type == Type::Route {
            self.restate(resources);
        }
    }

    /// Keeps the tables current that serve a listener which drains because they were split or joined. Its connections
    /// would otherwise pass a guard that has come since.
    pub fn restate(&mut self, resources: &Resources) {
        let inherited = self.inherited.iter().flat_map(|(names, _)| names);
        let old = self.leftovers.keys().chain(inherited).filter(|name| !resources.of(Type::Route).contains_key(*name));
        for table in old.filter_map(|name| resources.restated(name)).collect::<Vec<_>>() {
            self.leftovers.entry(table.name.clone()).or_default();
            self.served.insert(table);
        }
    }

    pub fn inherit(&mut self, names: Vec<Arc<str>>) {
        self.inherited = (!names.is_empty()).then(|| (names, Leftover::default()));
    }

    pub fn has_leftovers(&self) -> bool {
        !self.is_as_wanted() || self.inherited.is_some()
    }

    pub fn leftovers(&self) -> impl Iterator<Item = &Arc<str>> {
        self.leftovers.keys()
    }

    /// The part as the snapshot has it, unless it is only left over.
    pub fn wanted_part(&self, resource: &str, id: &str) -> Option<&Arc<Part>> {
        self.wanted.get(resource)?.parts.iter().find(|part| *part.id == *id)
    }

    /// Whether the proxy's copy of this must be left alone for now.
    pub fn is_inherited(&self, name: &Arc<str>) -> bool {
        self.inherited.as_ref().is_some_and(|(names, _)| names.binary_search(name).is_ok())
    }

    /// Drops what has been unused for the grace period, given the generation of the proxy's oldest routes.
    /// Returns the inherited names that it may now be told do not exist.
    pub fn sweep(
        &mut self,
        now: Instant,
        grace: Duration,
        routed: Generation,
        is_used: impl Fn(&Arc<str>) -> bool,
    ) -> Vec<Arc<str>> {
        for (name, _) in self.leftovers.extract_if(.., |name, leftover| leftover.expires(is_used(name), grace, now)) {
            self.served.remove(&name);
        }
        let expired =
            self.lost_parts.extract_if(.., |_, (lost, leftover)| leftover.expires(routed < *lost, grace, now));
        for filter in expired.map(|((filter, _), _)| filter).collect::<HashSet<_>>() {
            let Some(wanted) = self.wanted.get(&filter).cloned() else { continue };
            let served = self.with_lost_parts(&wanted);
            self.served.insert(served);
        }
        for wanted in self.standby.expire(now).iter().filter_map(|name| self.wanted.get(name)) {
            self.served.insert(self.standby.serve(wanted));
        }
        self.share();
        let inherited = self.inherited.take_if(|(_, leftover)| leftover.expires(routed == 0, grace, now));
        inherited.into_iter().flat_map(|(names, _)| names).filter(|name| !self.served.contains_key(name)).collect()
    }

    /// A filter's new configuration together with the parts that it had and routes may still name.
    fn union(&mut self, new: &Arc<Resource>) -> Arc<Resource> {
        let ids: HashSet<_> = new.parts.iter().map(|part| &part.id).collect();
        for part in self.served.get(&new.name).into_iter().flat_map(|old| &old.parts) {
            let key = (new.name.clone(), part.id.clone());
            if ids.contains(&part.id) {
                self.lost_parts.remove(&key);
            } else {
                self.lost_parts.entry(key).or_insert((self.generation, Leftover::default()));
            }
        }
        self.with_lost_parts(new)
    }

    /// Parts keep the order that they were served in, so that losing one changes no byte until it expires.
    fn with_lost_parts(&self, wanted: &Arc<Resource>) -> Arc<Resource> {
        let old = self.served.get(&wanted.name).map_or(&[][..], |old| &old.parts);
        let is_lost = |part: &Part| self.lost_parts.contains_key(&(wanted.name.clone(), part.id.clone()));
        if !old.iter().any(|part| is_lost(part)) {
            return wanted.clone();
        }
        let mut new: HashMap<_, _> = wanted.parts.iter().map(|part| (&part.id, part)).collect();
        let mut parts: Vec<_> = old.iter().filter_map(|it| new.remove(&it.id).or(is_lost(it).then_some(it))).collect();
        parts.extend(wanted.parts.iter().filter(|part| new.contains_key(&part.id)));
        wanted.with_parts(parts.into_iter().cloned().collect()).map_or_else(|| wanted.clone(), Arc::new)
    }

    /// Goes back to the snapshot's own memory when nothing differs from it.
    fn share(&mut self) {
        if self.is_as_wanted() {
            self.served = self.wanted.clone();
        }
    }

    fn is_as_wanted(&self) -> bool {
        self.leftovers.is_empty() && self.lost_parts.is_empty() && self.standby.is_empty()
    }
}

#[derive(Default)]
struct Leftover {
    unused_since: Option<Instant>,
}

impl Leftover {
    fn expires(&mut self, is_used: bool, grace: Duration, now: Instant) -> bool {
        self.unused_since = (!is_used).then(|| self.unused_since.unwrap_or(now));
        self.unused_since.is_some_and(|since| now >= since + grace)
    }
}
