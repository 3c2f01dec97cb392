//! Watches as streams of batches that never fail and never end.
//!
//! The first batch is a complete list. A later list counts only once it is complete too, and then as one batch, so no
//! error can make an object seem deleted. The one exception is a refusal for a namespace that is itself deleted.

use std::{
    collections::{HashMap, HashSet},
    future::ready,
    hash::Hash,
    mem,
};

use futures::{
    Stream, StreamExt,
    stream::{self, BoxStream},
};
use k8s_openapi::api::core::v1::Namespace;
use kube::{
    Api, Client,
    api::{ApiResource, ListParams},
    runtime::watcher::{Config, Error, Event, watcher},
};
use prometheus_client::metrics::counter::Counter;
use tokio::time::timeout;

use super::{
    raw::Raw,
    retry::{self, Backoff},
};
use crate::api::Name;

/// Objects that are new or may have changed, and `None` for those that are gone.
pub type Batch<K, T> = Vec<(K, Option<T>)>;
pub type Batches<K, T> = BoxStream<'static, Batch<K, T>>;
pub type Events = BoxStream<'static, Event<Raw>>;

/// How long one watch request lasts, which bounds how long a dead connection goes unnoticed.
pub const WATCH_SECONDS: u32 = 60;
const PAGE_SIZE: u32 = 250;

#[derive(Clone)]
pub struct Watcher {
    pub client: Client,
    /// Counts the lists and watches that failed.
    pub errors: Counter,
}

impl Watcher {
    /// The events of one namespace, or of all if it is empty.
    pub fn events(&self, resource: &ApiResource, namespace: &str, selection: Config) -> Events {
        let api = Raw::api(&self.client, resource, namespace);
        let config = selection.timeout(WATCH_SECONDS).page_size(PAGE_SIZE);
        let (url, errors) = (api.resource_url().to_owned(), self.errors.clone());
        let restart = Box::new(move || watcher(api.clone(), config.clone()).boxed());
        let (client, namespace, backoff) = (self.client.clone(), namespace.to_owned(), Backoff::default());
        let watch = Watch { client, namespace, url, errors, events: restart(), restart, listing: true, backoff };
        stream::unfold(watch, async |mut watch| Some((watch.next().await, watch))).boxed()
    }
}

pub fn named(name: &str) -> Config {
    Config::default().fields(&format!("metadata.name={name}"))
}

/// Keeps of each object only what `digest` makes of it. An object of which it makes nothing counts as absent.
pub fn batches<K, T>(
    events: Events,
    key: impl Fn(Name) -> K + Send + 'static,
    digest: impl Fn(&Raw) -> Option<T> + Send + 'static,
) -> Batches<K, T>
where
    K: Clone + Eq + Hash + Send + 'static,
    T: Send + 'static,
{
    let mut known = HashSet::new();
    let mut listed = Vec::new();
    let batches = events.filter_map(move |event| {
        let read = |object: &Raw| (key(object.name()), digest(object));
        ready(match event {
            Event::Init => {
                listed.clear();
                None
            }
            Event::InitApply(object) => {
                listed.push(read(&object));
                None
            }
            Event::InitDone => {
                let before = mem::replace(&mut known, listed.iter().map(|(key, _)| key.clone()).collect());
                listed.extend(before.into_iter().filter(|key| !known.contains(key)).map(|key| (key, None)));
                Some(mem::take(&mut listed))
            }
            Event::Apply(object) => {
                let (key, digest) = read(&object);
                known.insert(key.clone());
                Some(vec![(key, digest)])
            }
            Event::Delete(object) => {
                let key = key(object.name());
                known.remove(&key);
                Some(vec![(key, None)])
            }
        })
    });
    batches.boxed()
}

/// Waits for the first batch of every watch, and returns the state by then with the batches that follow it.
pub async fn sync<K, T>(watches: Vec<Batches<K, T>>) -> (Batch<K, T>, impl Stream<Item = Batch<K, T>> + Unpin)
where
    K: Eq + Hash,
{
    let mut unlisted = watches.len();
    let mut batches = stream::select_all(watches.into_iter().map(StreamExt::enumerate));
    let mut state = HashMap::new();
    while unlisted > 0
        && let Some((position, batch)) = batches.next().await
    {
        unlisted -= usize::from(position == 0);
        state.extend(batch);
    }
    (state.into_iter().collect(), batches.map(|(_, batch)| batch))
}

type Attempt = BoxStream<'static, Result<Event<Raw>, Error>>;

struct Watch {
    client: Client,
    namespace: String,
    url: String,
    errors: Counter,
    events: Attempt,
    restart: Box<dyn Fn() -> Attempt + Send>,
    listing: bool,
    backoff: Backoff,
}

impl Watch {
    async fn next(&mut self) -> Event<Raw> {
        loop {
            let next = self.events.next();
            let next = if self.listing { timeout(retry::TIMEOUT, next).await.ok().flatten() } else { next.await };
            if let Some(Ok(event)) = next {
                self.listing = matches!(event, Event::Init | Event::InitApply(_));
                if matches!(event, Event::Apply(_) | Event::Delete(_)) {
                    self.backoff = Backoff::default();
                }
                return event;
            }
            let error = next.and_then(Result::err);
            let mut cause = error.as_ref().map_or("the list timed out".into(), Error::to_string);
            if error.as_ref().is_none_or(cannot_resume) {
                self.events = (self.restart)();
            } else if error.as_ref().is_some_and(is_forbidden) && is_deleted(&self.client, &self.namespace).await {
                self.events = stream::iter([Ok(Event::Init), Ok(Event::InitDone)]).chain((self.restart)()).boxed();
                cause = "its namespace is deleted, and counts as empty; take it off --watch-namespaces".into();
            }
            tracing::warn!("cannot watch {}, and will try again: {cause}", self.url);
            self.errors.inc();
            self.backoff.pause().await;
        }
    }
}

/// Whether the server refused the resource version. After a restore of etcd it is too new, and would be for long.
fn cannot_resume(error: &Error) -> bool {
    match error {
        Error::WatchError(status) | Error::WatchStartFailed(kube::Error::Api(status)) => {
            matches!(status.code, 410 | 504)
        }
        _ => false,
    }
}

fn is_forbidden(error: &Error) -> bool {
    match error {
        Error::InitialListFailed(kube::Error::Api(status))
        | Error::WatchStartFailed(kube::Error::Api(status))
        | Error::WatchError(status) => status.code == 403,
        _ => false,
    }
}

/// Whether a namespace is known to be gone or going. It takes with it the RoleBinding that gave us access.
async fn is_deleted(client: &Client, namespace: &str) -> bool {
    if namespace.is_empty() {
        return false;
    }
    let named = ListParams::default().fields(&format!("metadata.name={namespace}"));
    let found = timeout(retry::TIMEOUT, Api::<Namespace>::all(client.clone()).list_metadata(&named)).await;
    matches!(found, Ok(Ok(found)) if found.items.iter().all(|it| it.metadata.deletion_timestamp.is_some()))
}
