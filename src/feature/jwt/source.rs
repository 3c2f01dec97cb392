//! Where a JWT provider's keys come from.

use super::{
    keys::{Keys, Place, STAND_IN, usable_set},
    spec::Provider,
};
use crate::{
    api::{Kind, Problem, reference::DataRef},
    feature::{Resolve, issuer::Access},
};

/// `at` is the provider's pointer.
pub fn resolve(cx: &mut Resolve, provider: &Provider, at: &str) -> Result<Keys, Problem> {
    let (jwks, at_issuer, at) = (&provider.jwks, format!("{at}/issuer"), format!("{at}/jwks"));
    let mut stored = |kind: Kind, reference: &DataRef, field: &str| {
        let at = format!("{at}/{field}");
        let (key, json) = cx.entry((kind, reference, "jwks.json"), STAND_IN, &at)?;
        Ok(Keys { set: local(&json, &at)?, place: Place::Stored(format!("{key} {:?}", reference.key)) })
    };
    if let Some(json) = &jwks.inline {
        return Ok(Keys { set: local(json.as_bytes(), &format!("{at}/inline"))?, place: Place::Inline });
    } else if let Some(reference) = &jwks.config_map_ref {
        return stored(Kind::ConfigMap, reference, "configMapRef");
    } else if let Some(reference) = &jwks.secret_ref {
        return stored(Kind::Secret, reference, "secretRef");
    }
    let (remote, at) = (jwks.remote.as_ref(), format!("{at}/remote"));
    let access = Access {
        backend_ref: remote.and_then(|own| own.backend_ref.as_ref()),
        ca_certificate_refs: remote.map_or(&[], |own| &own.ca_certificate_refs),
        refresh: remote.and_then(|own| own.cache_duration),
        at: &at,
    };
    let (set, id) = match (remote.and_then(|own| own.uri.as_deref()), &provider.issuer) {
        (Some(uri), _) => access.keys(cx, uri, &format!("{at}/uri"))?,
        (None, Some(issuer)) => {
            let metadata = access.discover(cx, issuer, &at_issuer)?;
            access.keys_of(cx, &metadata, &at_issuer)?
        }
        (None, None) => {
            return Err(Problem::invalid(&at_issuer, "there are no keys", "give the issuer's URL, or jwks"));
        }
    };
    Ok(Keys { set, place: Place::Remote(id) })
}

fn local(json: &[u8], at: &str) -> Result<String, Problem> {
    let remedy = "give a JSON Web Key, or a set of them, of the type RSA, EC, OKP (Ed25519) or oct";
    usable_set(json).map_err(|message| Problem::invalid(at, message, remedy))
}
