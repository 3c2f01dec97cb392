//! `loadBalancer`.

use envoy_types::pb::envoy::config::{
    cluster::v3::cluster::LbPolicy,
    route::v3::route_action::{
        HashPolicy,
        hash_policy::{ConnectionProperties, Cookie, CookieAttribute, Header, PolicySpecifier, QueryParameter},
    },
};

use super::prelude::*;
use crate::{api::crd::rule, envoy::matcher::header_name};

/// How an endpoint is picked; `LeastRequest` unless given.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[schemars(transform = rule("has(self.by) == (self.type == 'ConsistentHash')", "by goes with ConsistentHash, and with nothing else"))]
pub struct LoadBalancer {
    /// The algorithm.
    r#type: LoadBalancerType,
    /// What `ConsistentHash` keeps on one endpoint.
    by: Option<HashKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
enum LoadBalancerType {
    RoundRobin,
    LeastRequest,
    Random,
    ConsistentHash,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[schemars(transform = rule("has(self.name) != (self.type in ['ClientAddress', 'URI'])", "Header, Cookie and QueryParam need a name, and ClientAddress and URI take none"))]
#[schemars(transform = rule("!has(self.ttl) || self.type == 'Cookie'", "ttl is for a Cookie"))]
struct HashKey {
    /// Where the value is.
    r#type: HashKeyType,
    /// The name of the header, the cookie or the query's parameter.
    name: Option<String>,
    /// Give a client without the cookie one that lasts this long; `0s` makes it a session cookie.
    ttl: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
enum HashKeyType {
    Header,
    Cookie,
    ClientAddress,
    QueryParam,
    #[serde(rename = "URI")]
    Uri,
}

impl Feature for LoadBalancer {
    type Policy = BackendPolicy;
    type Spec = Self;
    const FIELD: &str = "loadBalancer";

    fn resolve(spec: Self, _: &mut Resolve, at: &str) -> Result<Self, Problem> {
        if let Some(HashKey { name: Some(name), .. }) = &spec.by {
            text::header_name(name, &format!("{at}/by/name"))?;
        }
        Ok(spec)
    }

    fn encode(&self, out: &mut ClusterOut) {
        out.cluster.set_lb_policy(match self.r#type {
            LoadBalancerType::LeastRequest => LbPolicy::LeastRequest,
            LoadBalancerType::RoundRobin => LbPolicy::RoundRobin,
            LoadBalancerType::Random => LbPolicy::Random,
            LoadBalancerType::ConsistentHash => LbPolicy::Maglev,
        });
        out.http.hash_policy.extend(self.by.iter().map(|key| hash_policy(key, out.is_sticky)));
    }

    fn describe(&self) -> String {
        format!("{:?}", self.r#type)
    }

    fn weakens(&self, _: Option<&Self>) -> bool {
        false
    }
}

impl LoadBalancer {
    pub fn gives_out_a_cookie(&self) -> bool {
        self.by.as_ref().is_some_and(|key| key.ttl.is_some())
    }
}

fn hash_policy(key: &HashKey, is_sticky: bool) -> HashPolicy {
    let name = key.name.clone().unwrap_or_default();
    let source = match key.r#type {
        HashKeyType::Header => PolicySpecifier::Header(Header { header_name: header_name(&name), ..rest() }),
        HashKeyType::Cookie => PolicySpecifier::Cookie(Cookie {
            name,
            ttl: key.ttl.filter(|_| is_sticky).and_then(duration),
            path: "/".into(),
            attributes: vec![CookieAttribute { name: "SameSite".into(), value: "Lax".into() }],
        }),
        HashKeyType::Uri => PolicySpecifier::Header(Header { header_name: ":path".into(), ..rest() }),
        HashKeyType::QueryParam => PolicySpecifier::QueryParameter(QueryParameter { name }),
        HashKeyType::ClientAddress => PolicySpecifier::ConnectionProperties(ConnectionProperties { source_ip: true }),
    };
    HashPolicy { policy_specifier: Some(source), terminal: false }
}
