//! Ingresses as Gateway API objects and policies, read the way ingress-nginx reads them.
//!
//! Nothing is dropped in silence: what has no equivalent becomes a problem of its Ingress, and an error if requests
//! that were refused would now get through.

mod annotations;
mod canary;
mod gateway;
mod hosts;
mod ingress;
mod output;
mod path;
mod policies;
mod routes;

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::api::networking::v1;
use serde_json::Value;

use self::{gateway::Gateway, ingress::Ingress, output::Output};
use crate::api::{Name, Problem, core::Service};

/// The reason of a problem whose conversion would let more requests through.
pub const UNGUARDED: &str = "Unguarded";

pub struct Options {
    /// Of the Gateways. Without it, each is in the one namespace of its Ingresses, or else in `default`.
    pub namespace: Option<String>,
    pub default_class: String,
    pub http_port: u16,
    pub https_port: u16,
}

pub struct Conversion {
    pub objects: Vec<Value>,
    /// Each with the position of its Ingress in the input.
    pub problems: Vec<(usize, Problem)>,
}

type Services<'a> = HashMap<&'a Name, &'a Service>;

/// `services` gives named ports their numbers. Each class gets a Gateway of its own, since one may be internal.
pub fn convert(written: &[v1::Ingress], services: &Services, options: &Options) -> Conversion {
    let (mut classes, mut problems) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for (index, written) in written.iter().cloned().enumerate() {
        let (ingress, own) = Ingress::read(index, written, services);
        problems.extend(own.into_iter().map(|problem| (index, problem)));
        classes
            .entry(ingress.class.clone().unwrap_or_else(|| options.default_class.clone()))
            .or_default()
            .push(ingress);
    }
    let mut output = Output::default();
    for (class, mut ingresses) in classes {
        ingresses.sort_by(|one, other| one.age.cmp(&other.age));
        let hosts = hosts::hosts(&ingresses, &mut problems);
        let gateway = Gateway::write(&class, &ingresses, &hosts, options, &mut output);
        for ingress in &ingresses {
            routes::write(ingress, &hosts, &gateway, &mut output);
        }
    }
    problems.sort_by_key(|(index, _)| *index);
    problems.dedup();
    Conversion { objects: output.finish(), problems }
}

fn left_behind(pointer: &str, why: &str, remedy: &str) -> Problem {
    Problem::new("LeftBehind", pointer, format!("left behind: {why}"), remedy).warning()
}

fn differs(pointer: &str, how: &str, remedy: &str) -> Problem {
    Problem::new("Differs", pointer, how, remedy).warning()
}

fn unguarded(pointer: &str, message: &str) -> Problem {
    let remedy = "change it, or pass --allow-unguarded and protect the routes yourself before they are served";
    Problem::new(UNGUARDED, pointer, message, remedy)
}
