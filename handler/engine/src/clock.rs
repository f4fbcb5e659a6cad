//! The gate's clock, which runs on across invocations.

use std::time::Duration;

use tokio::time::Instant;

#[derive(Clone, Copy)]
pub struct Clock {
    resumed_at: Instant,
    earlier: Duration,
}

impl Clock {
    pub fn start() -> Self {
        Self::resume(Duration::ZERO)
    }

    pub fn resume(earlier: Duration) -> Self {
        Self { resumed_at: Instant::now(), earlier }
    }

    pub fn elapsed(&self) -> Duration {
        self.earlier + self.resumed_at.elapsed()
    }

    /// The moment at which the clock shows `elapsed`, or when it resumed if that is past.
    pub fn at(&self, elapsed: Duration) -> Instant {
        self.resumed_at + elapsed.saturating_sub(self.earlier)
    }
}
