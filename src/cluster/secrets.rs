//! Secrets and ConfigMaps, of which only those in use are ever read.
//!
//! Neither kind is listed. A watch of their metadata, started at the present, says when to read one again. All changes
//! reach the engine through [`Secrets::fetch`], so none can overtake the release of its object.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    time::Duration,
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

/// Once something is served, how long objects that cannot be read may hold up every other change.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Secrets {
    state: Mutex<State>,
    progress: Condvar,
    stale: Queue<Key>,
}

#[derive(Default)]
struct State {
    followed: HashSet<Key>,
    /// What the engine is waiting for.
    unread: HashSet<Key>,
    unsent: HashMap<Key, Change>,
}

impl Secrets {
    /// Blocks until the new keys are read. Before anything is `serving`, it never gives up: proxies would lose what
    /// they have. Afterwards an object that takes too long counts as missing until it arrives.
    pub fn fetch(&self, keys: Vec<Key>, serving: bool) -> Vec<Change> {
        let mut state = self.state.lock();
        state.unread = keys.into_iter().filter(|key| state.followed.insert(key.clone())).collect();
        self.stale.push(state.unread.iter().cloned());
        while !state.unread.is_empty() {
            let waiting = state.unread.len();
            let wait = self.progress.wait_while_for(&mut state, |state| state.unread.len() == waiting, PATIENCE);
            if serving && wait.timed_out() {
                break;
            }
        }
        std::mem::take(&mut state.unsent).into_values().collect()
    }

    pub fn release(&self, is_used: &dyn Fn(&Key) -> bool) -> Vec<Change> {
        let State { followed, unsent, .. } = &mut *self.state.lock();
        unsent.retain(|key, _| is_used(key));
        followed.extract_if(|key| !is_used(key)).map(Change::Delete).collect()
    }

    pub async fn run(&self, watcher: &Watcher, options: &Options, engine: &Engine) {
        let scopes = options.scopes().into_iter();
        let watches =
            scopes.flat_map(|scope| [Kind::Secret, Kind::ConfigMap].map(|kind| self.watch(watcher, kind, scope)));
        let reads = self.stale.run("read", 16, |key| async move {
            if self.state.lock().followed.contains(&key) {
                let object =
                    if options.watches(&key.name.namespace) { read(&watcher.client, &key).await? } else { None };
                self.record(key, object);
                engine.changes.send(Vec::new())?;
            }
            Ok(())
        });
        tokio::join!(join_all(watches), reads);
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
    match Raw::api(client, &resource_of(key.kind, "v1"), &key.name.namespace).get_opt(&key.name.name).await {
        // A reference can spell a name that no object can have.
        Err(kube::Error::BuildRequest(_)) => Ok(None),
        Err(kube::Error::Api(status)) if status.code == 400 => Ok(None),
        answer => Ok(answer?.map(|object| Object::parse(key.kind, object.json()))),
    }
}
