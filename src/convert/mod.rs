//! The lowering of Ingresses as manifests: the same rules and fields that are served, on listeners of their own.

mod gateway;
mod grpc;
mod output;
mod policies;
mod routes;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use serde_json::Value;

use self::{gateway::Gateway, output::Output, policies::Policies};
use crate::{
    api::{
        Key, Kind, Manifest, Name, Object, Problem, Spec,
        core::{Data, Service},
        ingress::{Ingress, IngressClass},
        route::Route,
    },
    ingress::{self, CONTROLLER, Class, Member, Surroundings, pointer},
    model::Hostname,
};

pub struct Options {
    /// Of the Gateways. Without it, each is in the one namespace of its Ingresses, or else in `default`.
    pub namespace: Option<String>,
    pub default_class: String,
    /// With the next, for a Gateway that is not in the input.
    pub http_port: u16,
    pub https_port: u16,
}

pub struct Conversion {
    pub objects: Vec<Value>,
    pub problems: Vec<(Key, Problem)>,
}

/// The objects of the input, and the hosts that the Ingresses of one class have rules for.
struct Input<'a> {
    objects: &'a BTreeMap<Key, Object>,
    policies: &'a Policies<'a>,
    claimed: BTreeSet<Hostname>,
}

/// Each class gets a Gateway of its own, since one may be internal.
pub fn convert(objects: &BTreeMap<Key, Object>, options: &Options) -> Conversion {
    let classes = || objects.values().filter_map(IngressClass::of);
    let default = classes().filter(|class| class.spec.is_default()).max_by_key(|class| class.age());
    let default = default.map_or(&*options.default_class, |class| &class.name().name);
    let mut by_class = BTreeMap::<&str, Vec<_>>::new();
    for ingress in objects.values().filter_map(Ingress::of) {
        by_class.entry(ingress.spec.class().unwrap_or(default)).or_default().push(ingress);
    }
    let (mut output, policies) = (Output::default(), Policies::new(objects));
    for (name, mut ingresses) in by_class {
        ingresses.sort_by_key(|ingress| ingress.age());
        convert_class(name, &ingresses, (objects, &policies), options, &mut output);
    }
    output.finish()
}

/// A class that is not Chancery's, or is not in the input, is taken for ingress-nginx's.
fn convert_class(
    name: &str,
    ingresses: &[&Arc<Manifest<Ingress>>],
    (objects, policies): (&BTreeMap<Key, Object>, &Policies),
    options: &Options,
    output: &mut Output,
) {
    let mut by_host = BTreeMap::<Hostname, Vec<_>>::new();
    for ingress in ingresses {
        ingress::hosts(&ingress.spec).into_iter().for_each(|host| by_host.entry(host).or_default().push(*ingress));
        output.problems.extend(for_other_tools(&ingress.spec).map(|problem| (ingress.key.clone(), problem)));
    }
    let is_claimed = |(host, all): &(&Hostname, &Vec<&Arc<Manifest<Ingress>>>)| {
        all.iter().any(|own| ingress::claims(&own.spec, host))
    };
    let input =
        Input { objects, policies, claimed: by_host.iter().filter(is_claimed).map(|(host, _)| host.clone()).collect() };

    let (key, absent) = (Kind::IngressClass.key(&Name::new("", name)), IngressClass::default());
    let written = objects.get(&key).and_then(IngressClass::of).map_or(&absent, |class| &class.spec);
    let served = written.spec.parameters.as_ref().filter(|_| *written.spec.controller == *CONTROLLER);
    let served = served.map(|own| Name::new(own.namespace.as_deref().unwrap_or("default"), &*own.name));
    let namespaces: BTreeSet<&str> = ingresses.iter().map(|ingress| &*ingress.name().namespace).collect();
    let mut gateway = Gateway::new(name, served, namespaces, (objects, options), output);
    let class = Arc::new(Class::new(name, written, (gateway.key.name.clone(), gateway.https_port), false, &input));
    output.problems.extend(class.problems.iter().map(|problem| (key.clone(), problem.clone())));

    let lower = |(host, all): (&Hostname, &Vec<&Arc<Manifest<Ingress>>>)| {
        let members: Vec<Member> = all.iter().map(|ingress| ((*ingress).clone(), class.clone())).collect();
        ingress::lower(host, &members, &input)
    };
    let hosts: Vec<_> = by_host.iter().map(lower).collect();
    let routes = objects.values().filter_map(Route::of).map(|route| &**route);
    let routes: Vec<_> = routes.filter(|own| matches!(own.key.kind, Kind::HttpRoute | Kind::GrpcRoute)).collect();
    for moved in gateway.write(hosts.iter().flat_map(|host| &host.tls), output) {
        output.problems.extend(policies.left_on_listener(&gateway.key, &moved));
        output.problems.extend(gateway.left_routes(&moved, &routes));
    }
    let mut shares = HashMap::<&Key, Vec<_>>::new();
    for (host, members) in hosts.iter().zip(by_host.values()) {
        let parties = || members.iter().map(|ingress| &ingress.key).zip(&host.shares);
        output.problems.extend(grpc::leak(parties()));
        parties().for_each(|(key, share)| shares.entry(key).or_default().push(share));
    }
    class.made.iter().for_each(|made| output.add(made));
    let mut keys: Vec<_> = shares.keys().copied().collect();
    keys.sort();
    for key in keys {
        let routes = routes::write(key, &shares[key], &class, &gateway, output);
        let made: Vec<_> = shares[key].iter().flat_map(|share| &share.made).chain(&class.made).collect();
        output.problems.extend(policies.left_on_ingress(key, &routes, &made));
    }
}

/// What cert-manager and the like read from an Ingress, they will not find on a route.
fn for_other_tools(ingress: &Ingress) -> impl Iterator<Item = Problem> {
    let is_for_others = |key: &&str| !key.starts_with(ingress::NGINX) && *key != Ingress::CLASS_ANNOTATION;
    let problem = |key| Problem::new("LeftBehind", &pointer(key), "left behind: it is for another tool", "").warning();
    ingress.annotations().map(|(key, _)| key).filter(is_for_others).map(problem)
}

impl Surroundings for Input<'_> {
    fn service(&self, name: &Name) -> Option<Arc<Manifest<Service>>> {
        Spec::of(self.objects.get(&Kind::Service.key(name))?).cloned()
    }

    fn data(&self, key: &Key) -> Option<Arc<Manifest<Data>>> {
        Spec::of(self.objects.get(key)?).cloned()
    }

    fn is_claimed(&self, host: &Hostname) -> bool {
        self.claimed.contains(host)
    }

    fn policies(&self, ingress: &Name) -> Vec<Key> {
        self.policies.on(&Kind::Ingress.key(ingress)).map(|(policy, _)| policy.key().clone()).collect()
    }
}
