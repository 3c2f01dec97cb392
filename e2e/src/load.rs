//! Steady traffic in the background that counts every answer and keeps every failure.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::task::JoinSet;

use crate::{Request, eventually};

const CALLERS: usize = 4;
/// Leaves processor time to the programs under test.
const PAUSE: Duration = Duration::from_millis(5);

/// Four callers, each making one call after another.
pub struct Load {
    report: Arc<Mutex<Report>>,
    stopping: Arc<AtomicBool>,
    callers: JoinSet<()>,
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Successful calls by the backend that answered.
    pub served: BTreeMap<String, usize>,
    pub failures: Vec<String>,
}

impl Load {
    /// Repeats a request over kept-alive connections. Anything but a 200 is a failure, and nothing is retried.
    pub fn http(request: Request) -> Self {
        let idle = Arc::new(Mutex::new(Vec::new()));
        Self::of(move || {
            let (request, idle) = (request.clone(), idle.clone());
            async move {
                let kept = idle.lock().unwrap().pop();
                let mut connection = request.client().reuse(kept).await?;
                let reply = connection.send(&request).await?;
                idle.lock().unwrap().push(connection);
                Ok(reply.with_status(200)?.backend().unwrap_or_default().to_owned())
            }
        })
    }

    /// Like [`Self::http`], on a new connection each time, so that it reaches every proxy that shares the port.
    pub fn spread(request: Request) -> Self {
        Self::of(move || {
            let request = request.clone();
            async move { Ok(request.send().await?.with_status(200)?.backend().unwrap_or_default().to_owned()) }
        })
    }

    /// Repeats any call that returns the name of the backend that answered.
    pub fn of<F>(call: impl Fn() -> F + Clone + Send + 'static) -> Self
    where
        F: Future<Output = Result<String>> + Send,
    {
        let mut load = Self { report: Arc::default(), stopping: Arc::default(), callers: JoinSet::new() };
        for _ in 0..CALLERS {
            let (call, report, stopping) = (call.clone(), load.report.clone(), load.stopping.clone());
            load.callers.spawn(async move {
                while !stopping.load(Ordering::Relaxed) {
                    let began = Instant::now();
                    match call().await {
                        Ok(backend) => *report.lock().unwrap().served.entry(backend).or_default() += 1,
                        Err(error) => {
                            report.lock().unwrap().failures.push(format!("{error:#}, after {:.1?}", began.elapsed()));
                        }
                    }
                    tokio::time::sleep(PAUSE).await;
                }
            });
        }
        load
    }

    pub fn report(&self) -> Report {
        self.report.lock().unwrap().clone()
    }

    /// Waits until `calls` more have ended, well or badly.
    pub async fn advance(&self, calls: usize) {
        let goal = self.report().calls() + calls;
        eventually("the load goes on", async || {
            ensure!(self.report().calls() >= goal, "{:?}", self.report());
            Ok(())
        })
        .await
    }

    /// Lets the calls in flight end.
    pub async fn stop(mut self) -> Report {
        self.stopping.store(true, Ordering::Relaxed);
        std::mem::take(&mut self.callers).join_all().await;
        self.report()
    }
}

impl Report {
    pub fn calls(&self) -> usize {
        self.served.values().sum::<usize>() + self.failures.len()
    }

    #[track_caller]
    pub fn assert_no_failure(&self) {
        assert!(self.calls() > 0, "no call was made");
        let (failed, calls) = (self.failures.len(), self.calls());
        assert!(failed == 0, "{failed} of {calls} calls failed, the first with: {}", self.failures[0]);
    }
}
