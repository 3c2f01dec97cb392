//! Which certificates of a Secret or ConfigMap are in use at this time: its own, or the last good ones.
//!
//! This is the only stage that reads the time, and its rows change only when a certificate passes one of its dates.

use std::{collections::BTreeMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};

use super::{
    Resolver,
    pem::{Bundle, Contents, KeyPair, NO_AUTHORITIES, NO_CERTIFICATE},
};
use crate::{
    api::{Change, Key, Object, core::Data},
    model::SecretContent,
};

/// How long before its end a certificate counts as about to expire, at most.
const NOTICE: SignedDuration = SignedDuration::from_hours(14 * 24);

#[derive(PartialEq)]
pub struct Certificates {
    pub pair: InUse<KeyPair>,
    pub authorities: InUse<Bundle>,
    /// Of the key pair in use.
    pub phase: Phase,
    /// When this may next change by time alone.
    pub until: Option<Timestamp>,
}

/// Each reason completes a sentence that starts with the object's name.
#[derive(PartialEq)]
pub enum InUse<T> {
    Own(Arc<T>),
    LastGood(Arc<T>, &'static str),
    Nothing(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    NotYetValid,
    Valid,
    ExpiresSoon,
    Expired,
}

impl<T> InUse<T> {
    pub fn get(&self) -> Option<&Arc<T>> {
        match self {
            Self::Own(it) | Self::LastGood(it, _) => Some(it),
            Self::Nothing(_) => None,
        }
    }
}

impl Phase {
    /// Until a time is given, every certificate is valid.
    fn of(pair: &KeyPair, now: Option<Timestamp>) -> Self {
        match now {
            Some(now) if now >= pair.not_after => Self::Expired,
            Some(now) if now < pair.not_before => Self::NotYetValid,
            Some(now) if now >= notice(pair) => Self::ExpiresSoon,
            _ => Self::Valid,
        }
    }

    fn fault(self) -> Option<&'static str> {
        match self {
            Self::NotYetValid => Some("has a certificate that is not valid yet"),
            Self::Expired => Some("has a certificate that has expired"),
            Self::Valid | Self::ExpiresSoon => None,
        }
    }
}

/// A short-lived one is renewed with a third of its life left, so only its last quarter counts.
fn notice(pair: &KeyPair) -> Timestamp {
    let quarter = pair.not_after.duration_since(pair.not_before) / 4;
    pair.not_after.checked_sub(NOTICE.min(quarter)).unwrap_or(Timestamp::MIN)
}

pub fn choose(db: &Resolver, key: &Key, own: &Contents) -> Certificates {
    let (now, last) = (db.now.get(&()), db.last_good_pems.get(key));
    let last_pair = last.as_ref().and_then(|last| last.certificate.clone().ok());
    let last_bundle = last.as_ref().and_then(|last| last.authorities.clone().ok());

    let pairs = own.certificate.iter().chain(&last_pair);
    let dates = pairs.flat_map(|pair| [pair.not_before, notice(pair), pair.not_after]);
    let dates = dates.chain(last_bundle.as_ref().map(|bundle| bundle.not_after));
    let until = dates.filter(|date| now.is_some_and(|now| now < *date)).min();

    let fault = |pair: &KeyPair| Phase::of(pair, now).fault();
    let pair = match (own.certificate.clone(), last_pair.filter(|last| fault(last).is_none())) {
        (Ok(own), Some(last)) => fault(&own).map_or(InUse::Own(own), |why| InUse::LastGood(last, why)),
        (Ok(own), None) => InUse::Own(own),
        (Err(why), Some(last)) if why != NO_CERTIFICATE => InUse::LastGood(last, why),
        (Err(why), _) => InUse::Nothing(why),
    };
    // Emptying ca.crt withdraws trust, as Gateway API's conformance tests have it.
    let authorities = match (own.authorities.clone(), last_bundle.filter(|last| now < Some(last.not_after))) {
        (Ok(own), _) => InUse::Own(own),
        (Err(why), Some(last)) if why != NO_AUTHORITIES => InUse::LastGood(last, why),
        (Err(why), _) => InUse::Nothing(why),
    };
    let phase = pair.get().map_or(Phase::Valid, |pair| Phase::of(pair, now));
    Certificates { pair, authorities, phase, until }
}

impl Resolver {
    /// The changes that go before a batch, so that the certificates which it replaces can stand in for their successors.
    pub fn last_good_before(&self, batch: &[Change]) -> Vec<Change> {
        let replaced = batch.iter().filter_map(|change| match change {
            Change::Put(Object::Data(data)) => Some((&data.key, self.certificates.get(&data.key)?)),
            _ => None,
        });
        replaced.map(|(key, used)| Change::LastGood(key.clone(), Arc::new(entries(&used)))).collect()
    }

    /// When the time next matters.
    pub fn next_date(&self) -> Option<Timestamp> {
        self.dates.first_key(&())
    }
}

fn entries(used: &Certificates) -> Data {
    let mut entries = BTreeMap::new();
    if let Some(SecretContent::Certificate { chain, key }) = used.pair.get().map(|pair| &pair.secret.content) {
        entries.extend([("tls.crt".into(), chain.clone().into()), ("tls.key".into(), key.clone().into())]);
    }
    entries.extend(used.authorities.get().map(|bundle| ("ca.crt".into(), bundle.pem.as_bytes().into())));
    Data(entries)
}
