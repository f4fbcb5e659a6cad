//! An answer that many callers want at once, and that one of them fetches.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

/// A failure stands this long, so that a crowd of callers does not meet it one after another.
const FAILURE_LIFETIME: Duration = Duration::from_millis(400);

pub struct Latest<T, E>(Mutex<Option<Answer<T, E>>>);

enum Answer<T, E> {
    Fetched { value: T, asked_at: Instant },
    Failed { error: E, at: Instant },
}

impl<T, E> Default for Latest<T, E> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone, E: Clone> Latest<T, E> {
    /// The last value if `is_current` accepts it and the time that it was asked for, or a new one.
    pub async fn get(
        &self,
        is_current: impl FnOnce(&T, Instant) -> bool,
        fetch: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let mut answer = self.0.lock().await;
        match &*answer {
            Some(Answer::Fetched { value, asked_at }) if is_current(value, *asked_at) => {
                return Ok(value.clone());
            }
            Some(Answer::Failed { error, at }) if at.elapsed() < FAILURE_LIFETIME => {
                return Err(error.clone());
            }
            _ => {}
        }
        let asked_at = Instant::now();
        let fetched = Box::pin(fetch).await;
        *answer = Some(match fetched.clone() {
            Ok(value) => Answer::Fetched { value, asked_at },
            Err(error) => Answer::Failed { error, at: Instant::now() },
        });
        fetched
    }

    /// The last value, unless one is being fetched.
    pub fn peek(&self) -> Option<T> {
        match self.0.try_lock().ok()?.as_ref()? {
            Answer::Fetched { value, .. } => Some(value.clone()),
            Answer::Failed { .. } => None,
        }
    }
}
