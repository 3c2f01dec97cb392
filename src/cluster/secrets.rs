//! Secrets and ConfigMaps, of which only those in use are ever read.
//!
//! Neither kind is listed. A watch of their metadata, started at the present, says when to read one again. All changes
//! reach the engine on its own thread, so none can overtake the release of its object.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use futures::{StreamExt, future::join_all};
use kube::{
    Api, Client, ResourceExt,
    api::{ListParams, WatchEvent, WatchParams},
};
use parking_lot::{Condvar, Mutex};
use tokio::time::timeout;

use super::{
    Options,
    raw::{Raw, resource_of},
    retry::{self, Backoff, Queue},
    watch::{WATCH_SECONDS, Watcher},
};
use crate::{
    api::{Change, Key, Kind, Name, Object},
    engine::Engine,
};

/// Once something is served, an object counts as missing if reading it still fails after this long.
const PATIENCE: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Secrets {
    state: Mutex<State>,
    progress: Condvar,
    stale: Queue<Key>,
}

#[derive(Default)]
struct State {
    followed: HashSet<Key>,
    /// What translation needs and has had no answer on, each with the time from which to give up.
    unread: HashMap<Key, Option<Instant>>,
    unsent: HashMap<Key, Change>,
}

impl Secrets {
    /// Reads the new keys in the background, and follows them from now on.
    pub fn request(&self, keys: Vec<Key>) {
        self.follow_keys(keys, Some(Instant::now() + PATIENCE));
    }

    /// The same before anything is served. It blocks, and never gives up: proxies would lose what they have.
    pub fn demand(&self, keys: Vec<Key>) {
        self.follow_keys(keys, None);
        self.progress.wait_while(&mut self.state.lock(), |state| !state.unread.is_empty());
    }

    /// The objects that were read since the last call, and whether any that was asked for is still unread.
    pub fn take_objects(&self) -> (Vec<Change>, bool) {
        let State { unread, unsent, .. } = &mut *self.state.lock();
        let objects = unsent.extract_if(|_, change| matches!(change, Change::Put(_)));
        (objects.map(|(_, change)| change).collect(), !unread.is_empty())
    }

    pub fn take_deletions(&self) -> Vec<Change> {
        let unsent = &mut self.state.lock().unsent;
        unsent.extract_if(|_, change| matches!(change, Change::Delete(_))).map(|(_, change)| change).collect()
    }

    pub fn is_unread(&self, key: &Key) -> bool {
        let State { followed, unread, unsent } = &*self.state.lock();
        !followed.contains(key) || unread.contains_key(key) || unsent.contains_key(key)
    }

    fn follow_keys(&self, keys: Vec<Key>, deadline: Option<Instant>) {
        let State { followed, unread, .. } = &mut *self.state.lock();
        let new: Vec<_> = keys.into_iter().filter(|key| followed.insert(key.clone())).collect();
        unread.extend(new.iter().map(|key| (key.clone(), deadline)));
        self.stale.push(new);
    }

    pub fn release(&self, is_used: &dyn Fn(&Key) -> bool) -> Vec<Change> {
        let State { followed, unread, unsent } = &mut *self.state.lock();
        unread.retain(|key, _| is_used(key));
        unsent.retain(|key, _| is_used(key));
        followed.extract_if(|key| !is_used(key)).map(Change::Delete).collect()
    }

    pub async fn run(&self, watcher: &Watcher, options: &Options, engine: &Engine) {
        let scopes = options.scopes().into_iter();
        let watches =
            scopes.flat_map(|scope| [Kind::Secret, Kind::ConfigMap].map(|kind| self.watch(watcher, kind, scope)));
        let reads = self.stale.run("read", 16, |key| async move {
            if !self.state.lock().followed.contains(&key) {
                return Ok(());
            }
            let answer =
                if options.watches(&key.name.namespace) { read(&watcher.client, &key).await } else { Ok(None) };
            let outcome = answer.map(|object| self.record(key.clone(), object));
            if outcome.is_ok() || self.give_up(&key) {
                engine.changes.send(Vec::new())?;
            }
            outcome
        });
        tokio::join!(join_all(watches), reads);
    }

    /// Stops waiting for an object if its time is up. Attempts to read it go on.
    fn give_up(&self, key: &Key) -> bool {
        let unread = &mut self.state.lock().unread;
        let is_due = unread.get(key).copied().flatten().is_some_and(|deadline| deadline <= Instant::now());
        is_due && unread.remove(key).is_some()
    }

    fn record(&self, key: Key, object: Option<Object>) {
        let mut state = self.state.lock();
        state.unread.remove(&key);
        if state.followed.contains(&key) {
            state.unsent.insert(key.clone(), object.map_or(Change::Delete(key), Change::Put));
        }
        self.progress.notify_one();
    }

    async fn watch(&self, watcher: &Watcher, kind: Kind, namespace: &str) {
        let api = Raw::api(&watcher.client, &resource_of(kind, "v1"), namespace);
        let mut backoff = Backoff::default();
        loop {
            let Err(error) = self.follow_from_now(&api, kind, &mut backoff).await;
            tracing::warn!("cannot watch {}, and will try again: {error}", api.resource_url());
            watcher.errors.inc();
            backoff.pause().await;
        }
    }

    async fn follow_from_now(&self, api: &Api<Raw>, kind: Kind, backoff: &mut Backoff) -> Result<Infallible> {
        let list = timeout(retry::TIMEOUT, api.list_metadata(&ListParams::default().limit(1))).await??;
        let mut version = list.metadata.resource_version.context("the list has no resource version")?;
        let within = |key: &&Key| key.kind == kind && api.namespace().is_none_or(|own| *own == *key.name.namespace);
        self.stale.push(self.state.lock().followed.iter().filter(within).cloned());
        loop {
            // A watch that outlasts its own time-out is on a dead connection, and is resumed on another.
            let watch = timeout(Duration::from_secs((WATCH_SECONDS + 5).into()), self.follow(api, kind, &mut version));
            watch.await.unwrap_or(Ok(()))?;
            *backoff = Backoff::default();
        }
    }

    async fn follow(&self, api: &Api<Raw>, kind: Kind, version: &mut String) -> kube::Result<()> {
        let mut events = api.watch_metadata(&WatchParams::default().timeout(WATCH_SECONDS), version).await?.boxed();
        while let Some(event) = events.next().await {
            *version = match event? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) | WatchEvent::Deleted(object) => {
                    let key = Key { kind, name: Name::new(object.namespace().unwrap_or_default(), object.name_any()) };
                    self.stale.push(self.state.lock().followed.get(&key).cloned());
                    object.metadata.resource_version.unwrap_or_default()
                }
                WatchEvent::Bookmark(bookmark) => bookmark.metadata.resource_version,
                WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
            };
        }
        Ok(())
    }
}

async fn read(client: &Client, key: &Key) -> Result<Option<Object>> {
    let api = Raw::api(client, &resource_of(key.kind, "v1"), &key.name.namespace);
    match timeout(READ_TIMEOUT, api.get_opt(&key.name.name)).await.context("the API server did not answer")? {
        // A reference can spell a name that no object can have.
        Err(kube::Error::BuildRequest(_)) => Ok(None),
        Err(kube::Error::Api(status)) if status.code == 400 => Ok(None),
        answer => Ok(answer?.map(|object| Object::parse(key.kind, object.json()))),
    }
}
