//! How many requests are out at once. A 429 makes them fewer, and pauses them for `Retry-After`.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout_at};

const MOST_AT_ONCE: usize = 16;
/// Every retreat costs a pause, so the way back up is slow.
const ANSWERS_TO_GROW: usize = 50;
/// A request that is out this long waits for a webhook, and must not hold up the others.
const STALLED_AFTER: Duration = Duration::from_secs(1);

pub struct Throttle {
    state: Mutex<State>,
    /// Keeps those who wait in order.
    queue: tokio::sync::Mutex<()>,
    freed: Notify,
}

struct State {
    limit: usize,
    answers: usize,
    paused_until: Instant,
    /// When each request that is out was sent, the oldest first.
    sent: BTreeMap<u64, Instant>,
    next_id: u64,
}

/// One request's place among those that are out.
pub struct Seat<'a> {
    throttle: &'a Throttle,
    id: u64,
}

impl Default for Throttle {
    fn default() -> Self {
        let state = State {
            limit: MOST_AT_ONCE,
            answers: 0,
            paused_until: Instant::now(),
            sent: BTreeMap::new(),
            next_id: 0,
        };
        Self { state: Mutex::new(state), queue: Default::default(), freed: Notify::new() }
    }
}

impl Throttle {
    pub async fn seat(&self) -> Seat<'_> {
        let _turn = self.queue.lock().await;
        loop {
            let paused_until = self.state.lock().paused_until;
            if Instant::now() < paused_until {
                sleep_until(paused_until).await;
                continue;
            }
            let taken = self.state.lock().take_seat();
            match taken {
                Ok(id) => return Seat { throttle: self, id },
                Err(free_at) => _ = timeout_at(free_at, self.freed.notified()).await,
            }
        }
    }

    pub fn is_paused(&self) -> bool {
        Instant::now() < self.state.lock().paused_until
    }
}

impl State {
    /// Fails with the time at which a seat will be free in any case.
    fn take_seat(&mut self) -> Result<u64, Instant> {
        self.sent.retain(|_, at| at.elapsed() < STALLED_AFTER);
        match self.sent.first_key_value() {
            Some((_, &oldest)) if self.sent.len() >= self.limit => Err(oldest + STALLED_AFTER),
            _ => {
                self.next_id += 1;
                self.sent.insert(self.next_id, Instant::now());
                Ok(self.next_id)
            }
        }
    }
}

impl Seat<'_> {
    pub fn answered(self) {
        let mut state = self.throttle.state.lock();
        state.answers += 1;
        if state.answers.is_multiple_of(ANSWERS_TO_GROW) {
            state.limit = MOST_AT_ONCE.min(state.limit + 1);
        }
    }

    pub fn rejected(self, retry_after: Duration) {
        let mut state = self.throttle.state.lock();
        state.limit = (state.limit.min(state.sent.len()) / 2).max(1);
        state.answers = 0;
        state.paused_until = state.paused_until.max(Instant::now() + retry_after);
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.throttle.state.lock().sent.remove(&self.id);
        self.throttle.freed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use tokio::time::sleep;

    use super::*;

    const ANSWER: Duration = Duration::from_millis(10);

    async fn time_for(throttle: &Throttle, requests: usize) -> Duration {
        let began = Instant::now();
        let request = async |_| {
            let seat = throttle.seat().await;
            sleep(ANSWER).await;
            seat.answered();
        };
        join_all((0..requests).map(request)).await;
        began.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn a_rejection_pauses_every_request_and_halves_their_number() {
        let throttle = Throttle::default();
        assert_eq!(time_for(&throttle, 16).await, ANSWER);

        let mut seats = join_all((0..8).map(|_| throttle.seat())).await;
        seats.pop().unwrap().rejected(Duration::from_secs(2));
        drop(seats);
        assert_eq!(time_for(&throttle, 16).await, Duration::from_secs(2) + ANSWER * 4);
    }

    #[tokio::test(start_paused = true)]
    async fn stalled_requests_give_up_their_seats() {
        let throttle = Throttle::default();
        let _stalled = join_all((0..MOST_AT_ONCE).map(|_| throttle.seat())).await;
        assert_eq!(time_for(&throttle, 16).await, STALLED_AFTER + ANSWER);
    }
}
