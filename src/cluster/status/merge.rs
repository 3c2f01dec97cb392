//! Fits our part of a status into the whole, which other controllers write too.
//!
//! What is not ours keeps its content and its order. Merging the result again changes nothing.

use serde_json::{Map, Value};

use crate::{api::CONDITION_TYPES, cluster::raw::items};

/// The lists that controllers share: their field, what an entry is about, and how many entries the schema allows.
const SHARED_LISTS: [(&str, &str, usize); 2] = [("parents", "parentRef", 32), ("ancestors", "ancestorRef", 16)];

pub struct Merger<'a> {
    pub controller: &'a str,
    /// The time of any transition.
    pub now: &'a str,
}

impl Merger<'_> {
    /// The fields of `live` that must change. `ours` is null if we have nothing to say.
    pub fn changes(&self, live: &Value, mut ours: Value) -> Map<String, Value> {
        for (field, subject, limit) in SHARED_LISTS {
            if live[field].is_array() || ours[field].is_array() {
                ours[field] = self.shared(items(&live[field]), items(&ours[field]), subject, limit).into();
            }
        }
        if let Some(Value::Array(listeners)) = ours.get_mut("listeners") {
            for listener in listeners {
                let before = items(&live["listeners"]).iter().find(|before| before["name"] == listener["name"]);
                self.conditions(before.unwrap_or_default(), listener);
            }
        }
        self.conditions(live, &mut ours);
        let Value::Object(mut fields) = ours else { return Map::new() };
        // An empty field equals an absent one: other writers drop it, and older CRDs prune `attachedListenerSets`.
        let is_empty = |value: &Value| *value == 0 || value.as_array().is_some_and(Vec::is_empty);
        let is_settled =
            |(field, value): (&String, &Value)| live.get(field).map_or(is_empty(value), |old| old == value);
        if fields.iter().all(is_settled) {
            fields.clear();
        }
        fields
    }

    fn shared(&self, live: &[Value], ours: &[Value], subject: &str, limit: usize) -> Vec<Value> {
        let entry = |before: &Value, entry: &Value| {
            let mut entry = entry.clone();
            self.conditions(before, &mut entry);
            entry
        };
        let mut unplaced: Vec<_> = ours.iter().collect();
        let mut merged = Vec::new();
        for before in live {
            if before["controllerName"] != self.controller {
                merged.push(before.clone());
            } else if let Some(position) = unplaced.iter().position(|new| new[subject] == before[subject]) {
                merged.push(entry(before, unplaced.remove(position)));
            }
        }
        let room = limit.saturating_sub(merged.len());
        merged.extend(unplaced.into_iter().take(room).map(|new| entry(&Value::Null, new)));
        merged
    }

    /// Gives the conditions of `ours`, if it has any, their transition times and the company of foreign ones.
    fn conditions(&self, live: &Value, ours: &mut Value) {
        let Some(Value::Array(conditions)) = ours.get_mut("conditions") else { return };
        let live = items(&live["conditions"]);
        let position = |condition: &Value| live.iter().position(|before| before["type"] == condition["type"]);
        for condition in conditions.iter_mut() {
            let unchanged = position(condition).map(|at| &live[at]).filter(|old| old["status"] == condition["status"]);
            condition["lastTransitionTime"] =
                unchanged.map_or(self.now.into(), |old| old["lastTransitionTime"].clone());
        }
        conditions.extend(live.iter().filter(|old| !CONDITION_TYPES.iter().any(|ours| old["type"] == *ours)).cloned());
        conditions.sort_by_key(|condition| position(condition).unwrap_or(usize::MAX));
    }
}

/// The generation of the object that our part of a status is about.
pub fn generation(ours: &Value) -> Option<i64> {
    let holders = [ours, &ours["parents"][0], &ours["ancestors"][0]];
    holders.into_iter().find_map(|holder| holder["conditions"][0]["observedGeneration"].as_i64())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Also checks that the result is settled, at any later time.
    fn merged(live: Value, ours: Value) -> Value {
        let result = Merger { controller: "us", now: "now" }.changes(&live, ours.clone()).into();
        assert_eq!(Merger { controller: "us", now: "later" }.changes(&result, ours), Map::new());
        result
    }

    fn parent(controller: &str, name: &str) -> Value {
        json!({"controllerName": controller, "parentRef": {"name": name}})
    }

    #[test]
    fn only_a_new_status_is_a_transition() {
        let live = json!({"conditions": [
            {"type": "Programmed", "status": "False", "lastTransitionTime": "then"},
            {"type": "Theirs", "status": "True", "lastTransitionTime": "then"},
            {"type": "Conflicted", "status": "True", "lastTransitionTime": "then"},
            {"type": "Accepted", "status": "True", "reason": "Old", "lastTransitionTime": "then"},
        ]});
        let ours = json!({"conditions": [
            {"type": "Accepted", "status": "True", "reason": "New"}, {"type": "Programmed", "status": "True"},
        ]});
        let expected = json!({"conditions": [
            {"type": "Programmed", "status": "True", "lastTransitionTime": "now"},
            {"type": "Theirs", "status": "True", "lastTransitionTime": "then"},
            {"type": "Accepted", "status": "True", "reason": "New", "lastTransitionTime": "then"},
        ]});
        assert_eq!(merged(live, ours), expected);
    }

    #[test]
    fn foreign_entries_keep_their_order_and_ours_come_and_go() {
        let live = json!({"parents": [parent("us", "b"), parent("them", "a"), parent("us", "gone")]});
        let ours = json!({"parents": [parent("us", "a"), parent("us", "b")]});
        let expected = json!({"parents": [parent("us", "b"), parent("them", "a"), parent("us", "a")]});
        assert_eq!(merged(live.clone(), ours), expected);
        assert_eq!(merged(live, Value::Null), json!({"parents": [parent("them", "a")]}));
    }

    #[test]
    fn a_full_list_takes_no_more() {
        let theirs: Vec<_> = (0..31).map(|n| parent("them", &n.to_string())).collect();
        let result = merged(json!({"parents": theirs}), json!({"parents": [parent("us", "a"), parent("us", "b")]}));
        assert_eq!(result["parents"], json!([theirs, vec![parent("us", "a")]].concat()));
    }
}
