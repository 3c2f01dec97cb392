//! A route table in shards, of which Envoy builds only one again for an edit of a host.
//!
//! The listener writes a hash of the request's host into a header, which is the key of a scope. Every value has one, so
//! no request lacks a table. A host is in the shard of its hash, and a wildcard is in all.

use std::sync::{Arc, LazyLock};

use envoy_types::pb::envoy::{
    config::core::v3::{HeaderValueOption, header_value_option::HeaderAppendAction},
    config::route::v3::{
        ScopedRouteConfiguration,
        scoped_route_configuration::{Key, key},
    },
    extensions::filters::network::http_connection_manager::v3::{
        HttpConnectionManager, ScopedRds, ScopedRoutes,
        http_connection_manager::RouteSpecifier,
        scoped_routes::{
            ConfigSpecifier, ScopeKeyBuilder,
            scope_key_builder::{FragmentBuilder, fragment_builder},
        },
    },
};
use prost::Message;
use regex::bytes::{RegexSet, RegexSetBuilder};

use super::{
    edge,
    headers::{self, Action},
    proto::{ads_without_timeout, rest},
};
use crate::{
    model::Hostname,
    snapshot::{Need, Part, Resource, Type},
};

/// It stays on the request, since an error page routes that again.
const HEADER: &str = "x-chancery-shard";
/// For each bit of the hash but one, the characters of which it tells whether a host has an odd number, and all the others.
/// Envoy's CEL has no hash and no lower case, and takes only short patterns. A final dot counts for no bit.
const PARITIES: [(&str, &str); 5] = [
    ("13579a-m", "02468n-z.-"),
    ("2367a-fn-s", "014589g-mt-z.-"),
    ("4-7d-jt-v", "0-389a-ck-sw-z.-"),
    ("089a-cg-kq-u", "1-7d-fl-pv-z.-"),
    ("0356ce-glmr-x", "124789abdh-kn-qyz.-"),
];

/// Numbered hosts have few parities, and differ most at the end of their first label.
const LAST_BIT: &str = "(?i)^[a-z0-9-]*[0-4a-m](?:[.:]|$)";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shard(u8);

impl Shard {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..2 << PARITIES.len()).map(Self)
    }

    /// None for a wildcard.
    pub fn of(host: &Hostname) -> Option<Self> {
        static PATTERNS: LazyLock<RegexSet> =
            LazyLock::new(|| RegexSetBuilder::new(patterns()).unicode(false).build().expect("the patterns are valid"));
        (!host.is_wildcard()).then(|| Self(PATTERNS.matches(host.as_str().as_bytes()).iter().map(|bit| 1 << bit).sum()))
    }

    /// Of its table and of its scope, and that scope's key.
    pub fn name(self, table: &str) -> Arc<str> {
        format!("{table}/{}", self.0).into()
    }
}

fn patterns() -> impl Iterator<Item = String> {
    let parities = PARITIES.map(|(odd, even)| format!("(?i)^[{even}]*(?:[{odd}][{even}]*[{odd}][{even}]*)*(?::|$)"));
    parities.into_iter().chain([LAST_BIT.into()])
}

pub fn scope(name: Arc<str>) -> Resource {
    let fragments = vec![key::Fragment { r#type: Some(key::fragment::Type::StringKey(name.to_string())) }];
    let (own, key) = (name.to_string(), Some(Key { fragments }));
    let scope = ScopedRouteConfiguration { name: own.clone(), route_configuration_name: own, key, ..rest() };
    Resource::whole(Type::Scope, Part::new(name.clone(), scope.encode_to_vec(), vec![(Type::Route, name)], rest()))
}

pub(super) fn needs(table: &str) -> Vec<Need> {
    Shard::all().flat_map(|shard| [Type::Scope, Type::Route].map(|r#type| (r#type, shard.name(table)))).collect()
}

/// For a request that is routed again, and whose host may have been rewritten.
pub fn choose_again() -> HeaderValueOption {
    let table = format!(r#"%CEL(re.extract(request.headers["{HEADER}"], r"^(.*/)", r"\1"))%"#);
    HeaderValueOption {
        append_action: HeaderAppendAction::OverwriteIfExists.into(),
        ..headers::set(HEADER, table + &hash())
    }
}

fn hash() -> String {
    let bits = patterns().enumerate();
    let bits = bits.map(|(bit, pattern)| format!(r#"(request.host.matches(r"{pattern}") ? {} : 0)"#, 1 << bit));
    format!("%CEL({})%", bits.collect::<Vec<_>>().join(" + "))
}

pub(super) fn manager(mut whole: HttpConnectionManager, table: &str) -> HttpConnectionManager {
    let key = headers::set(HEADER, format!("{table}/{}", hash()));
    // Envoy takes the list of internal headers from the table that a request has before this, which is none.
    let removals = edge::BELIEVED.map(|name| Action::Remove(name.into()));
    whole
        .early_header_mutation_extensions
        .push(edge::early("shard", removals.into_iter().chain([Action::Append(key)])));

    let extractor = fragment_builder::HeaderValueExtractor {
        name: HEADER.into(),
        extract_type: Some(fragment_builder::header_value_extractor::ExtractType::Index(0)),
        ..rest()
    };
    let fragments = vec![FragmentBuilder { r#type: Some(fragment_builder::Type::HeaderValueExtractor(extractor)) }];
    let source = ScopedRds { scoped_rds_config_source: Some(ads_without_timeout()), ..rest() };
    let scoped = ScopedRoutes {
        name: table.into(),
        scope_key_builder: Some(ScopeKeyBuilder { fragments }),
        rds_config_source: Some(ads_without_timeout()),
        config_specifier: Some(ConfigSpecifier::ScopedRds(source)),
    };
    HttpConnectionManager { route_specifier: Some(RouteSpecifier::ScopedRoutes(scoped)), ..whole }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_shard_has_a_thirtieth_of_numbered_or_of_random_hosts() {
        let mut dice = fastrand::Rng::with_seed(1);
        let mut word = |_| (0..6).map(|_| dice.lowercase()).collect::<String>();
        for names in [(0..3200).map(|n| format!("pr-{n}")).collect::<Vec<_>>(), (0..3200).map(&mut word).collect()] {
            let shard = |name: &String| Shard::of(&Hostname::new(Some(&format!("{name}.example.com"))));
            let shards: Vec<_> = names.iter().filter_map(shard).collect();
            let largest = Shard::all().map(|own| shards.iter().filter(|other| **other == own).count()).max();
            assert!(shards.len() == 3200 && largest < Some(3200 / 30), "{largest:?}");
        }
    }
}
