//! Trying again: pauses that grow, and a queue of keys that need work.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    fmt::Display,
    hash::Hash,
    time::Duration,
};

use anyhow::{Context, Result};
use futures::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Sleep, sleep, timeout},
};

/// A little more than an API server gives a request.
pub const TIMEOUT: Duration = Duration::from_secs(65);

/// Keys wait in order, each at most once, so many changes to one object cost one piece of work.
pub struct Queue<K> {
    waiting: Mutex<(VecDeque<K>, HashSet<K>)>,
    pushed: Notify,
}

impl<K> Default for Queue<K> {
    fn default() -> Self {
        Self { waiting: Mutex::default(), pushed: Notify::new() }
    }
}

impl<K: Clone + Eq + Hash + Display> Queue<K> {
    pub fn push(&self, keys: impl IntoIterator<Item = K>) {
        let (order, members) = &mut *self.waiting.lock();
        order.extend(keys.into_iter().filter(|key| members.insert(key.clone())));
        if !order.is_empty() {
            self.pushed.notify_one();
        }
    }

    /// Works on `width` keys at a time, never twice at once on the same, and repeats work until it succeeds.
    /// `job` completes "cannot ... KEY".
    pub async fn run<F: Future<Output = Result<()>>>(&self, job: &str, width: usize, work: impl Fn(K) -> F) {
        let (mut running, mut pauses) = (FuturesUnordered::new(), FuturesUnordered::new());
        let (mut busy, mut repeat, mut paused) = (HashSet::new(), HashSet::new(), HashSet::new());
        let mut backoffs = HashMap::<K, Backoff>::new();
        loop {
            while running.len() < width
                && let Some(key) = self.pop()
            {
                if busy.insert(key.clone()) {
                    let attempt = bounded(work(key.clone()));
                    running.push(async move { (key, attempt.await) });
                } else {
                    repeat.insert(key);
                }
            }
            tokio::select! {
                () = self.pushed.notified() => {}
                Some(key) = pauses.next() => self.push(paused.take(&key)),
                Some((key, outcome)) = running.next() => {
                    busy.remove(&key);
                    self.push(repeat.take(&key));
                    let Err(error) = outcome else {
                        backoffs.remove(&key);
                        continue;
                    };
                    report(format_args!("{job} {key}"), &error);
                    if paused.insert(key.clone()) {
                        let pause = backoffs.entry(key.clone()).or_default().pause();
                        pauses.push(async move {
                            pause.await;
                            key
                        });
                    }
                }
            }
        }
    }

    fn pop(&self) -> Option<K> {
        let (order, members) = &mut *self.waiting.lock();
        members.take(&order.pop_front()?)
    }
}

/// Repeats `work` until it succeeds. `job` completes "cannot ...".
pub async fn persist<T, F: Future<Output = Result<T>>>(job: &str, work: impl Fn() -> F) -> T {
    let mut backoff = Backoff::default();
    loop {
        match bounded(work()).await {
            Ok(value) => return value,
            Err(error) => report(job, &error),
        }
        backoff.pause().await;
    }
}

#[derive(Default)]
pub struct Backoff {
    last: Duration,
}

impl Backoff {
    pub fn pause(&mut self) -> Sleep {
        self.last = (self.last * 2).clamp(Duration::from_millis(100), Duration::from_secs(8));
        sleep(self.last.mul_f32(0.5 + fastrand::f32() / 2.0))
    }
}

/// The API server's answer, if that is what the error is.
pub fn refusal(error: &anyhow::Error) -> Option<&kube::core::Status> {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => Some(status),
        _ => None,
    }
}

async fn bounded<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(TIMEOUT, work).await.context("the API server did not answer")?
}

fn report(job: impl Display, error: &anyhow::Error) {
    match refusal(error) {
        Some(status) if status.is_conflict() => tracing::debug!("cannot {job} yet: {}", status.message),
        Some(status) => tracing::warn!("cannot {job}, and will try again: {}", status.message),
        None => tracing::warn!("cannot {job}, and will try again: {error:#}"),
    }
}
