//! A token bucket, which is how AWS throttles an account's calls.

use std::time::Instant;

pub(super) struct RateLimit {
    rate: f64,
    tokens: f64,
    counted: Instant,
}

impl RateLimit {
    /// The bucket holds one second's calls, so a quiet spell earns no larger burst.
    pub fn new(calls_a_second: u32) -> Self {
        let rate = calls_a_second.into();
        Self { rate, tokens: rate, counted: Instant::now() }
    }

    pub fn admits(&mut self) -> bool {
        let now = Instant::now();
        self.tokens = self.rate.min(self.tokens + self.rate * (now - self.counted).as_secs_f64());
        self.counted = now;
        let admitted = self.tokens >= 1.0;
        self.tokens -= f64::from(admitted);
        admitted
    }
}
