//! Random edits and timings against a small model of Envoy.

use std::collections::BTreeMap;

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

#[derive(Clone, Debug)]
enum Step {
    /// Points each host at a cluster and a filter part of that number; a host may be one that Envoy rejects.
    Edit {
        hosts: Vec<(u8, bool)>,
        timeout: u8,
    },
    /// The proxy reads one response.
    Read,
    Wait {
        milliseconds: u64,
    },
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let hosts = prop::collection::vec((0..6u8, prop::bool::weighted(0.1)), 0..5);
    let step = prop_oneof![
        2 => (hosts, 0..2u8).prop_map(|(hosts, timeout)| Step::Edit { hosts, timeout }),
        5 => Just(Step::Read),
        1 => (0..8000u64).prop_map(|milliseconds| Step::Wait { milliseconds }),
    ];
    prop::collection::vec(step, 0..80)
}

struct Model {
    script: Script,
    unread: VecDeque<Response>,
    held: [BTreeMap<Arc<str>, Arc<Resource>>; Type::ALL.len()],
    /// Clusters that wait for their assignment, and those that never had one yet.
    warming: HashSet<Arc<str>>,
    cold: HashSet<Arc<str>>,
    withheld_answers: Vec<u64>,
}

impl Model {
    fn edit(&mut self, hosts: &[(u8, bool)], timeout: u8) {
        let mut backends: Vec<_> = hosts.iter().map(|(backend, _)| format!("b{backend}")).collect();
        backends.sort();
        backends.dedup();
        let host = |(at, &(to, is_bad))| format!("h{at}=cluster:b{to}{}", if is_bad { "+bad" } else { "" });
        let table = assembled(Route, "r", &hosts.iter().enumerate().map(host).collect::<Vec<_>>());
        let backend = |name| [whole(Cluster, &format!("{name}=endpoint:{name}+{timeout}")), whole(Endpoint, name)];
        let all = backends.iter().map(String::as_str).flat_map(backend);
        self.script.resources = Resources::default();
        self.script.publish(all.chain([table, assembled(Extension, "jwt", &backends)]), &[]);
    }

    /// Returns whether there was a response to read.
    fn read(&mut self) -> bool {
        self.unread.extend(self.script.responses());
        let Some(Response { r#type, nonce, resources, removed, .. }) = self.unread.pop_front() else { return false };
        if resources.iter().any(|resource| show(resource).contains("bad")) {
            self.script.answer(r#type, &nonce.to_string(), Some("no"));
            return true;
        }
        let held = &mut self.held[r#type as usize];
        let is_whole_state = r#type == Cluster && self.script.variant == Variant::Sotw;
        held.retain(|name, _| {
            !removed.contains(name) && (!is_whole_state || resources.iter().any(|it| it.name == *name))
        });
        for resource in resources {
            let (name, version) = (resource.name.clone(), resource.version);
            match (r#type, held.insert(name.clone(), resource)) {
                (Cluster, None) => _ = (self.warming.insert(name.clone()), self.cold.insert(name)),
                (Cluster, Some(old)) if old.version != version => _ = self.warming.insert(name),
                (Endpoint, _) => _ = (self.warming.remove(&name), self.cold.remove(&name)),
                _ => {}
            }
        }
        if r#type == Cluster {
            self.warming.retain(|name| held.contains_key(name));
            self.script.want(Endpoint, &held.keys().map(|name| &**name).collect::<Vec<_>>());
            self.withheld_answers.push(nonce);
        } else {
            self.script.answer(r#type, &nonce.to_string(), None);
        }
        if self.warming.is_empty() {
            self.withheld_answers.drain(..).for_each(|nonce| _ = self.script.answer(Cluster, &nonce.to_string(), None));
        }
        self.assert_every_route_works();
        true
    }

    /// The proxy is quick next to the session's patience, so it has read all by each deadline.
    fn wait(&mut self, duration: Duration) {
        let end = self.script.now + duration;
        while self.script.now < end {
            while self.read() {}
            self.script.now = self.script.session.deadline(self.script.now).map_or(end, |next| next.min(end));
        }
    }

    fn assert_every_route_works(&self) {
        let parts = |r#type: Type| self.held[r#type as usize].values().flat_map(|resource| &resource.parts);
        for (_, backend) in parts(Route).flat_map(|host| &host.needs) {
            assert!(self.held[Cluster as usize].contains_key(backend), "{backend} is missing");
            assert!(!self.cold.contains(backend), "{backend} has no endpoints yet");
            assert!(parts(Extension).any(|part| part.id == *backend), "the filter lacks {backend}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn routes_always_work_and_the_proxy_ends_up_with_exactly_the_snapshot(steps in steps(), delta: bool) {
        let script = Script::new(if delta { Variant::Delta } else { Variant::Sotw }, []);
        let (unread, held, warming, cold, withheld_answers) = Default::default();
        let mut envoy = Model { script, unread, held, warming, cold, withheld_answers };
        envoy.edit(&[], 0);
        envoy.script.want(Cluster, &[]).want(Extension, &["jwt"]).want(Route, &["r"]);
        for step in steps {
            match step {
                Step::Edit { hosts, timeout } => envoy.edit(&hosts, timeout),
                Step::Read => _ = envoy.read(),
                Step::Wait { milliseconds } => envoy.wait(Duration::from_millis(milliseconds)),
            }
        }
        envoy.edit(&[(0, false)], 0);
        envoy.wait(LONG);

        for r#type in [Cluster, Extension, Route] {
            let held: Vec<_> = envoy.held[r#type as usize].values().map(|it| show(it)).collect();
            prop_assert_eq!(held, envoy.script.resources.of(r#type).values().map(|it| show(it)).collect::<Vec<_>>());
        }
        prop_assert!(envoy.warming.is_empty() && envoy.script.rejections().is_empty());
        prop_assert_eq!(envoy.script.session.deadline(envoy.script.now), None);
    }
}
