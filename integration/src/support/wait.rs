//! Waiting, with limits wide enough for a loaded machine.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{Instant, sleep, timeout};

/// How long anything that should happen may take.
pub const PATIENCE: Duration = Duration::from_secs(300);

/// Repeats `attempt` until it succeeds, and otherwise gives its last error.
pub async fn eventually<T, F>(what: &str, mut attempt: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let deadline = Instant::now() + PATIENCE;
    loop {
        match in_time(what, attempt()).await? {
            Err(_) if Instant::now() < deadline => sleep(Duration::from_millis(100)).await,
            result => return result.with_context(|| format!("gave up waiting for {what}")),
        }
    }
}

/// Awaits `event` for at most [`PATIENCE`].
pub async fn in_time<T>(what: &str, event: impl Future<Output = T>) -> Result<T> {
    timeout(PATIENCE, event).await.with_context(|| format!("gave up waiting for {what}"))
}
