//! Waiting on conditions, so that no test depends on how fast the machine is.

use std::time::{Duration, Instant};

use anyhow::Result;

/// How long anything may take. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Repeats `attempt` until it succeeds, and panics with its last error after [`PATIENCE`].
pub async fn eventually<T>(what: &str, mut attempt: impl AsyncFnMut() -> Result<T>) -> T {
    let start = Instant::now();
    loop {
        match tokio::time::timeout(PATIENCE, attempt()).await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(value) => return value,
            Err(error) if start.elapsed() > PATIENCE => panic!("gave up waiting until {what}: {error:#}"),
            Err(_) => tokio::time::sleep(Duration::from_millis(25)).await,
        }
    }
}
