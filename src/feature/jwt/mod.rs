//! `jwt`: a token that any one of the providers verifies. A Gateway holds its providers over ECDS, and a route names them.

pub mod claim;
pub mod encode;
pub mod keys;
mod source;
pub mod spec;

use std::{collections::BTreeMap, sync::Arc};

use self::{
    keys::{Keys, Place},
    spec::{ClaimToHeader, JwtMode},
};
use super::{Guard, Merge, oidc::Oidc, prelude::*, sources::Sources};
use crate::{
    api::reason,
    model::{Settings, Strictness, digest},
    snapshot::Part,
};

const FILTER: Slot = encode::slot("jwt-v2");
const ANY_AUDIENCE: &str = "*";

#[derive(PartialEq)]
pub struct Jwt {
    /// What routes call it. It outlasts a change of keys, so that their rotation touches no route.
    name: Arc<str>,
    /// Whether a request without any token passes.
    optional: bool,
    /// Never empty, and distinct.
    providers: Vec<Provider>,
    /// Each with the `payload` of the provider that it is for.
    claims_to_headers: Vec<(Arc<str>, ClaimToHeader)>,
}

/// Equal definitions are one provider, however many policies hold them.
#[derive(PartialEq)]
struct Provider {
    /// A digest of the rest.
    name: Arc<str>,
    /// Names where the verified claims are left for the route. It outlasts a change of keys.
    payload: Arc<str>,
    issuer: Option<String>,
    /// With none, only a token without `aud` passes.
    audiences: Vec<String>,
    keys: String,
    /// Whether the issuer publishes the keys, and none of them is shared.
    is_public: bool,
    /// Never empty.
    from: Sources,
    forward: bool,
}

impl Feature for Jwt {
    type Policy = AuthPolicy;
    type Spec = spec::Jwt;
    const FIELD: &str = "jwt";
    const MERGE: Merge = Merge::Identity;
    const FILTERS: &[Slot] = &[FILTER];

    /// A provider whose issuer has not been reached is left out, so that it costs the others nothing.
    fn resolve(spec: spec::Jwt, cx: &mut Resolve, at: &str) -> Result<Self, Problem> {
        let (mut keyed, mut unavailable) = (Vec::new(), Vec::new());
        for (index, own) in spec.providers.iter().enumerate() {
            let at = format!("{at}/providers/{index}");
            match source::resolve(cx, own, &at) {
                Ok(keys) => keyed.push((own, keys, at)),
                Err(problem) if problem.reason == reason::UNAVAILABLE => unavailable.push(problem),
                Err(problem) => return Err(problem),
            }
        }
        if keyed.is_empty() {
            let none = || Problem::invalid(at, "there is no provider", "add one, or set mode: Disabled");
            return Err(unavailable.into_iter().next().unwrap_or_else(none));
        }
        cx.problems.extend(unavailable.into_iter().map(Problem::warning));
        Self::new(keyed, spec.mode == JwtMode::Optional)
    }

    fn encode(&self, out: &mut RouteOut) {
        // A session passes in place of a token, and `oidc` demands one of the two.
        let optional = self.optional || out.policies.settings.get::<Oidc>().is_some();
        encode::route(self, &FILTER, optional, out);
    }

    fn share(&self) -> Vec<(&'static str, Part)> {
        encode::shared(self, &FILTER)
    }

    fn describe(&self) -> String {
        let issuers: Vec<_> = self.providers.iter().map(|own| own.issuer.as_deref().unwrap_or("any issuer")).collect();
        format!("a token is {}, from {}", if self.optional { "optional" } else { "required" }, issuers.join(" or "))
    }

    fn weakens(&self, new: Option<&Self>) -> bool {
        let takes_any_audience = |jwt: &Self| jwt.providers.iter().any(|own| own.audiences == [ANY_AUDIENCE]);
        let takes_any_issuer = |jwt: &Self| jwt.providers.iter().any(|own| own.issuer.is_none());
        let slack = |jwt: &Self| [jwt.optional, takes_any_audience(jwt), takes_any_issuer(jwt)];
        new.is_none_or(|new| slack(new).into_iter().zip(slack(self)).any(|(is, was)| is && !was))
    }

    fn guard(spec: &spec::Jwt) -> Guard {
        let pairs = spec.providers.iter().flat_map(|provider| &provider.claims_to_headers);
        let required = Guard::credentials(pairs.map(|pair| pair.header.clone()));
        match spec.mode {
            JwtMode::Optional => Guard { strictness: Strictness::Optional, demands_credentials: false, ..required },
            JwtMode::Required | JwtMode::Disabled => required,
        }
    }
}

impl Jwt {
    /// Takes each provider with its keys and its pointer.
    pub fn new(keyed: Vec<(&spec::Provider, Keys, String)>, optional: bool) -> Result<Self, Problem> {
        let (mut providers, mut identities, mut claims_to_headers) = (Vec::new(), Vec::new(), Vec::new());
        let mut headers_of = BTreeMap::new();
        for (own, Keys { set: keys, place }, at) in keyed {
            let from = own.from.clone().resolve("authorization", Some("Bearer "), &at)?;
            let mut audiences = own.audiences.clone();
            audiences.sort();
            audiences.dedup();
            if audiences.iter().any(|audience| audience == ANY_AUDIENCE) {
                audiences = vec![ANY_AUDIENCE.into()];
            }
            let remote = if let Place::Remote(id) = &place { Some(id) } else { None };
            let payload = digest(&(&own.issuer, &audiences, &from, own.forward, remote));
            let (name, is_public) = (digest(&(&payload, &keys)), remote.is_some() && !keys::has_shared_key(&keys));
            if *headers_of.entry(payload.clone()).or_insert(&own.claims_to_headers) != &own.claims_to_headers {
                let message = "another provider takes the same tokens, but has other claimsToHeaders";
                return Err(Problem::invalid(&at, message, "give each its own issuer or audiences"));
            }
            identities.push(match place {
                Place::Inline => name.clone(),
                Place::Stored(entry) => digest(&(&payload, entry)),
                Place::Remote(_) => payload.clone(),
            });
            for (index, pair) in own.claims_to_headers.iter().enumerate() {
                claim::check(&pair.claim, &format!("{at}/claimsToHeaders/{index}/claim"))?;
                text::modified_header(&pair.header, &format!("{at}/claimsToHeaders/{index}/header"))?;
                claims_to_headers.push((payload.clone(), pair.clone()));
            }
            let (issuer, forward) = (own.issuer.clone(), own.forward);
            providers.push(Provider { name, payload, issuer, audiences, keys, is_public, from, forward });
        }
        // The first that verifies a token has it, and one without audiences would then refuse what another takes.
        providers.sort_by_key(|provider| (provider.audiences.is_empty(), provider.name.clone()));
        providers.dedup();
        identities.sort();
        identities.dedup();
        Ok(Self { name: digest(&identities), optional, providers, claims_to_headers })
    }

    /// Where its tokens are.
    pub fn sources(&self) -> impl Iterator<Item = &Sources> {
        self.providers.iter().map(|provider| &provider.from)
    }

    /// The headers that are gone once a token has been read from them.
    pub fn removed_headers(&self) -> impl Iterator<Item = &str> {
        let providers = self.providers.iter().filter(|provider| !provider.forward);
        providers.flat_map(|provider| &provider.from.headers).map(|header| header.name.as_str())
    }
}

/// The keys in [`claim::METADATA`] under one of which a request's verified claims are.
pub fn payloads(settings: &Settings) -> Vec<&str> {
    let sessions = settings.all::<Oidc>().map(|oidc| &oidc.id_token);
    let providers = settings.all::<Jwt>().chain(sessions).flat_map(|jwt| &jwt.providers);
    let mut payloads: Vec<_> = providers.map(|provider| &*provider.payload).collect();
    payloads.sort_unstable();
    payloads.dedup();
    payloads
}
