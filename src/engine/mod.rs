//! The thread that owns the translator: batches of changes in, one snapshot out for each.
//!
//! There is no debounce. Idle, it handles a change at once; busy, it takes all that came meanwhile as one batch.

mod holds;

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use dashmap::DashMap;
use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus_client::metrics::{
    counter::Counter,
    histogram::{Histogram, exponential_buckets},
};
use tokio::sync::{oneshot, watch};

use self::holds::Holds;
use crate::{
    ads::{Nodes, Observation, Observer, Rejection},
    api::{Change, Key, Kind, Name, Report, Workload},
    envoy,
    fetch::{Archive, Fetcher},
    history::{Causes, History},
    model::Rate,
    resolve::Resolver,
    rollout::{Board, Rollouts},
    snapshot::Snapshot,
    translate::{ControllerSettings, Translator},
};

/// How often, at most, a source is told to let go of Secrets and ConfigMaps that nothing uses any more.
const SWEEP_INTERVAL: Duration = Duration::from_secs(30);
/// How long the thread waits at most for a certificate's next date, since the clock may be set meanwhile.
const CLOCK_INTERVAL: Duration = Duration::from_secs(60);
/// How long the first snapshot waits at most for documents that were never fetched, since it would close their routes.
const FIRST_FETCH: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Engine {
    /// The first batch must be the source's complete state, since it is served at once.
    pub changes: mpsc::Sender<Vec<Change>>,
    /// `None` until the first batch is translated. Closes if the thread dies, and the process should then end.
    pub snapshots: watch::Receiver<Option<Snapshot>>,
    /// The sizes of fleet-wide limit that policies use, as of the latest snapshot.
    pub rates: watch::Receiver<Vec<Rate>>,
    pub reports: Arc<DashMap<Key, Arc<Report>>>,
    pub metrics: Metrics,
    /// For the source to restore before its first batch, and to keep.
    pub archive: Archive,
    pub nodes: Arc<Nodes>,
    pub rollouts: Arc<Board>,
    history: Arc<Mutex<History>>,
    questions: mpsc::Sender<Question>,
}

type Question = Box<dyn FnOnce(&Resolver) + Send>;

#[derive(Clone)]
pub struct Metrics {
    /// The seconds that each batch took.
    pub translation: Histogram,
    /// A source counts here each time that it fails to learn the present state.
    pub source_errors: Counter,
}

/// What a source does besides sending changes. All of it runs on the engine's thread.
pub trait Source: Send + 'static {
    /// Sees each batch as it will be translated, and returns the changes that must go with it.
    fn review(&mut self, _batch: &[Change]) -> Vec<Change> {
        Vec::new()
    }

    /// The part of a batch to translate now. [`Source::fetch`] brings the rest.
    fn admit(&mut self, batch: Vec<Change>) -> Vec<Change> {
        batch
    }

    /// Takes the Secrets and ConfigMaps that were looked for in vain, and follows them from now on. Returns what else to
    /// translate before anything is published, and may block only before the first snapshot.
    fn fetch(&mut self, _keys: Vec<Key>) -> Vec<Change> {
        Vec::new()
    }

    /// Whether a Secret or a ConfigMap that is missed may exist nonetheless.
    fn is_unread(&self, _key: &Key) -> bool {
        false
    }

    /// Stops following the Secrets and ConfigMaps that are not in use, and returns their deletions.
    fn release(&mut self, _is_used: &dyn Fn(&Key) -> bool) -> Vec<Change> {
        Vec::new()
    }

    /// Takes the workloads that changed, and returns what is known of their proxies now, so that no status goes out
    /// that speaks of an older workload. `None` means that the Gateway is gone, or not ours.
    fn proxies(&mut self, _workloads: &[(Name, Option<Arc<Workload>>)]) -> Vec<Change> {
        Vec::new()
    }

    /// Whether this replica decides on rollouts.
    fn leads(&self) -> bool {
        true
    }

    /// Takes the objects whose reports a batch changed. Its snapshot is being served by now.
    fn published(&mut self, _reported: Vec<Key>) {}
}

impl Engine {
    pub fn start(settings: ControllerSettings, mut source: impl Source) -> std::io::Result<Self> {
        let (changes, batches) = mpsc::channel::<Vec<Change>>();
        let (publisher, snapshots) = watch::channel(None);
        let (rate_publisher, rates) = watch::channel(Vec::new());
        let reports = Arc::new(DashMap::new());
        let (questions, asked) = mpsc::channel::<Question>();
        let history = Arc::new(Mutex::new(History::default()));
        let translation = Histogram::new(exponential_buckets(0.0001, 4.0, 10));
        let metrics = Metrics { translation: translation.clone(), source_errors: Counter::default() };
        let archive = Archive::default();
        let mut fetcher = Fetcher::new(changes.clone(), archive.clone());
        let (nodes, board) = (Arc::new(Nodes::default()), Arc::new(Board::default()));
        let mut rollouts = Rollouts::new(board.clone(), nodes.clone());
        let engine = Self {
            nodes,
            rollouts: board,
            changes,
            snapshots,
            rates,
            reports: reports.clone(),
            metrics,
            archive,
            history: history.clone(),
            questions,
        };
        thread::Builder::new().name("translator".into()).spawn(move || {
            let mut translator = Translator::new(ControllerSettings { fetches: true, ..settings });
            let mut swept = Instant::now();
            let mut holds = Holds::default();
            translator.apply(vec![Change::Time(Timestamp::now())]);
            let (mut causes, mut first_due) = (Causes::default(), None::<Instant>);
            loop {
                let mut batch = match batches.recv_timeout(
                    patience(&translator, &holds, first_due).min(rollouts.patience().unwrap_or(Duration::MAX)),
                ) {
                    Ok(batch) => batch,
                    Err(RecvTimeoutError::Timeout) => Vec::new(),
                    Err(RecvTimeoutError::Disconnected) => return,
                };
                let started = Instant::now();
                let mut questions = Vec::new();
                // A question comes after the changes that it must see, and before the empty batch that announces it.
                loop {
                    questions.extend(asked.try_iter());
                    let Ok(more) = batches.try_recv() else { break };
                    batch.extend(more);
                }
                let mut batch = holds.apply(batch, started);
                batch.extend(source.review(&batch));
                batch.extend(tick(&translator));
                let changes = batch.len();
                settle(&mut translator, &mut source, &mut fetcher, &mut rollouts, batch, &mut causes);
                if publisher.borrow().is_none()
                    && translator.inspect(Resolver::awaits_documents)
                    && Instant::now() < *first_due.get_or_insert(Instant::now() + FIRST_FETCH)
                {
                    continue;
                }
                first_due = None;
                let causes = std::mem::take(&mut causes);
                let changed = translator.take_reports();
                record(&reports, &changed);
                let mut rates = translator.inspect(|db| db.rates.groups());
                rates.sort();
                rate_publisher.send_if_modified(|served| std::mem::replace(served, rates) != *served);
                let snapshot = rollouts.snapshot(translator.snapshot());
                let previous = publisher.borrow().clone().unwrap_or_default();
                publisher.send_if_modified(|served| served.replace(snapshot.clone()) != *served);
                rollouts.published();
                if changes > 0 || !causes.is_empty() {
                    translation.observe(started.elapsed().as_secs_f64());
                    tracing::debug!(changes, elapsed = ?started.elapsed(), "translated");
                }
                if changes > 0 || !causes.is_empty() || previous != snapshot {
                    history.lock().record(causes, &previous, &snapshot);
                }
                source.published(changed.into_iter().map(|(key, _)| key).collect());
                questions.into_iter().for_each(|question| translator.inspect(question));
                if swept.elapsed() > SWEEP_INTERVAL && !rollouts.holds_any() {
                    swept = Instant::now();
                    let unused = source.release(&|key| translator.uses(key));
                    translator.apply(unused);
                }
            }
        })?;
        Ok(engine)
    }

    /// Returns once all that was sent so far is published, or at once if nothing is served yet.
    pub async fn flush(&self) {
        self.ask(|_| ()).await;
    }

    /// Answers a question once all that was sent so far is published, unless nothing is served yet. Changes wait meanwhile.
    pub async fn ask<T: Send + 'static>(&self, question: impl FnOnce(&Resolver) -> T + Send + 'static) -> Option<T> {
        self.snapshots.borrow().as_ref()?;
        let (answer, answered) = oneshot::channel();
        self.questions.send(Box::new(move |db| drop(answer.send(question(db))))).ok()?;
        self.changes.send(Vec::new()).ok()?;
        answered.await.ok()
    }

    /// Has the thread look at the board of rollouts, unless nothing is served yet: an empty batch would pass for the first.
    pub fn wake(&self) {
        if self.snapshots.borrow().is_some() {
            self.changes.send(Vec::new()).ok();
        }
    }

    /// For the proxies' reports on requests.
    pub fn observer(&self) -> Observer {
        let board = self.rollouts.clone();
        Observer {
            mark: envoy::evidence::MARK,
            observe: Arc::new(move |gateway, seen: &[Observation]| board.observe(gateway, seen)),
        }
    }

    pub fn history(&self) -> History {
        self.history.lock().clone()
    }

    /// Keeps what the proxies of all replicas reject on the status of the objects that it came from, or else on their Gateway's.
    /// Keeps the clusters of their last good forms in the snapshot.
    pub async fn follow(mut self) {
        let (mut rejections, mut elsewhere) = (self.nodes.rejections(), self.rollouts.rejections());
        if self.snapshots.wait_for(Option::is_some).await.is_err() {
            return;
        }
        if !elsewhere.borrow().is_empty() {
            elsewhere.mark_changed();
        }
        while tokio::select! { own = rejections.changed() => own, other = elsewhere.changed() => other }.is_ok() {
            let (mut reasons, mut kept) = (BTreeMap::new(), Vec::new());
            for Rejection { gateway, r#type, resource, origins, message, clusters } in
                rejections.borrow_and_update().iter()
            {
                let Some(gateway) = gateway.split_once('/').map(|(namespace, name)| Name::new(namespace, name)) else {
                    continue;
                };
                kept.extend(clusters.iter().map(|cluster| (gateway.clone(), cluster.clone())));
                let reason = format!("a proxy rejects the {} {resource}: {message}", r#type.label());
                let stand_in =
                    origins.iter().all(|origin| !origin.kind.has_status()).then(|| Kind::Gateway.key(&gateway));
                reasons.extend(origins.iter().cloned().chain(stand_in).map(|origin| (origin, reason.clone())));
            }
            self.rollouts.reject(reasons.clone());
            reasons.extend(elsewhere.borrow_and_update().clone());
            if self.changes.send(vec![Change::Rejections(reasons), Change::LastGoodClusters(kept)]).is_err() {
                return;
            }
        }
    }
}

/// How long until there is something to do without any change.
fn patience(translator: &Translator, holds: &Holds, first_due: Option<Instant>) -> Duration {
    let hold = holds.next_end().into_iter().chain(first_due).map(|end| end.saturating_duration_since(Instant::now()));
    let date = translator
        .inspect(Resolver::next_date)
        .map(|date| Duration::try_from(Timestamp::now().duration_until(date)).unwrap_or_default().min(CLOCK_INTERVAL));
    hold.chain(date).min().unwrap_or(Duration::MAX)
}

/// The time, if a certificate has passed one of its dates since the translator was last told.
fn tick(translator: &Translator) -> Option<Change> {
    let now = Timestamp::now();
    translator.inspect(Resolver::next_date).filter(|date| *date <= now).map(|_| Change::Time(now))
}

/// Translates a batch together with all that it turns out to need.
fn settle(
    translator: &mut Translator,
    source: &mut impl Source,
    fetcher: &mut Fetcher,
    rollouts: &mut Rollouts,
    mut batch: Vec<Change>,
    causes: &mut Causes,
) {
    batch = source.admit(batch);
    loop {
        causes.extend(&batch);
        let last_good = translator.inspect(|db| db.last_good_before(&batch));
        batch.splice(..0, last_good);
        batch = source.fetch(translator.apply(batch));
        batch.extend(tick(translator));
        if batch.is_empty() {
            let needs = rollouts.step(translator, source.leads(), &|key| source.is_unread(key));
            batch = needs.changes;
            batch.extend((!needs.missed.is_empty()).then(|| source.fetch(needs.missed)).into_iter().flatten());
        }
        if batch.is_empty() {
            batch = fetcher.follow(translator.take_fetches());
        }
        if batch.is_empty() {
            batch = source.proxies(&translator.take_workloads());
        }
        if batch.is_empty() {
            return;
        }
    }
}

fn record(reports: &DashMap<Key, Arc<Report>>, changed: &[(Key, Option<Arc<Report>>)]) {
    for (key, report) in changed {
        let Some(report) = report else {
            reports.remove(key);
            continue;
        };
        let previous = reports.insert(key.clone(), report.clone());
        let is_new = |problem: &_| previous.as_ref().is_none_or(|previous| !previous.problems.contains(problem));
        for problem in report.problems.iter().filter(|problem| is_new(problem)) {
            tracing::warn!(object = %key, field = problem.pointer, remedy = problem.remedy, "{}", problem.message);
        }
    }
}
