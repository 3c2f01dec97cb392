//! Decides which replica writes, through a Lease.
//!
//! Every write to the Lease names the version that it replaces, so two replicas cannot both take it. No replica trusts
//! another's clock: a Lease is free once it has been seen unchanged for its duration, and its holder stops writing well
//! before that.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{Api, Client, api::PostParams};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::{
    Options,
    retry::{persist, refusal},
};

const DURATION: Duration = Duration::from_secs(15);
/// How long a renewal entitles the holder to start writes.
const TERM: Duration = Duration::from_secs(10);
const INTERVAL: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(5);

pub struct Lease {
    api: Api<v1::Lease>,
    name: String,
    identity: String,
    held_until: Mutex<Instant>,
}

/// The Lease as last seen, and since when it has looked so.
type Sighting = (Option<v1::LeaseSpec>, Instant);

impl Lease {
    pub fn new(client: &Client, options: &Options) -> Self {
        Self {
            api: Api::namespaced(client.clone(), &options.namespace),
            name: options.service_name.clone(),
            identity: options.identity.clone(),
            held_until: Mutex::new(Instant::now()),
        }
    }

    pub fn is_held(&self) -> bool {
        Instant::now() < *self.held_until.lock()
    }

    /// Calls `acquired` whenever this replica begins to lead, so that it makes up for the writes that it left out.
    pub async fn run(&self, acquired: impl Fn()) {
        let mut sighting = (None, Instant::now());
        loop {
            let started = Instant::now();
            match timeout(TIMEOUT, self.claim(&mut sighting)).await.context("the API server did not answer").flatten() {
                Ok(true) => {
                    let previous = std::mem::replace(&mut *self.held_until.lock(), started + TERM);
                    if previous <= Instant::now() {
                        tracing::info!("leading: this replica writes status and runs the proxies");
                        acquired();
                    }
                }
                Ok(false) => *self.held_until.lock() = started,
                Err(error) if refusal(&error).is_some_and(|status| status.code == 409) => {}
                Err(error) => tracing::warn!("cannot claim the Lease {}: {error}", self.name),
            }
            sleep(INTERVAL).await;
        }
    }

    /// Lets another replica take over at once.
    pub async fn release(&self) {
        if !self.is_held() {
            return;
        }
        let release = || async {
            let mut lease = self.api.get(&self.name).await?;
            let holder = &mut lease.spec.get_or_insert_default().holder_identity;
            if holder.take_if(|holder| *holder == self.identity).is_some() {
                self.api.replace(&self.name, &PostParams::default(), &lease).await?;
            }
            Ok(())
        };
        // A renewal that was under way may still land between the read and the write.
        if timeout(TIMEOUT, persist("release the Lease", release)).await.is_err() {
            tracing::warn!("cannot release the Lease {}; it will expire", self.name);
        }
    }

    async fn claim(&self, sighting: &mut Sighting) -> Result<bool> {
        let mut lease = self.api.get_opt(&self.name).await?.unwrap_or_default();
        // The holder of a Lease that somebody deleted still leads for a while, so that counts as no change.
        if lease.spec.is_some() && lease.spec != sighting.0 {
            *sighting = (lease.spec.clone(), Instant::now());
        }
        let mut spec = sighting.0.clone().unwrap_or_default();
        let now = Some(MicroTime(Timestamp::now()));
        let holder = spec.holder_identity.replace(self.identity.clone()).unwrap_or_default();
        if holder != self.identity {
            if !holder.is_empty() && sighting.1.elapsed() < DURATION {
                return Ok(false);
            }
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        let lease_duration_seconds = DURATION.as_secs().try_into().ok();
        lease.spec = Some(v1::LeaseSpec { renew_time: now, lease_duration_seconds, ..spec });
        match lease.metadata.name.replace(self.name.clone()) {
            Some(_) => self.api.replace(&self.name, &PostParams::default(), &lease).await?,
            None => self.api.create(&PostParams::default(), &lease).await?,
        };
        Ok(true)
    }
}
