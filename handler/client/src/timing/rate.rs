//! A token bucket, kept as the time at which everything so far will have been paid for.

use std::time::Duration;

use tokio::time::Instant;

pub struct Rate {
    paid_at: Instant,
    /// How far ahead of the rate a caller may get after a quiet spell.
    burst: Duration,
}

impl Rate {
    pub fn with_burst(burst: Duration) -> Self {
        Self { paid_at: Instant::now(), burst }
    }

    /// When the next request may go.
    pub fn available_at(&self) -> Instant {
        self.paid_at.checked_sub(self.burst).unwrap_or(self.paid_at)
    }

    pub fn charge(&mut self, cost: Duration) {
        self.paid_at = self.paid_at.max(Instant::now()) + cost;
    }

    pub fn refund(&mut self, cost: Duration) {
        self.paid_at = self.paid_at.checked_sub(cost).unwrap_or(self.paid_at);
    }
}
