//! How much the gate asks of the API server, and a ceiling on that for while it only waits.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

const MOST_IN_WINDOW: usize = 20;
/// A second, with room for requests to overtake each other on the way.
const WINDOW: Duration = Duration::from_millis(1_100);

#[derive(Default)]
pub struct Pace {
    is_limited: Cell<bool>,
    sent: RefCell<VecDeque<Instant>>,
    load: Cell<u32>,
}

impl Pace {
    /// The ceiling is lifted as soon as there is a chance of opening.
    pub fn limit(&self, is_limited: bool) {
        self.is_limited.set(is_limited);
    }

    /// The work asked of the server since the last call, counted in ordinary requests.
    pub fn take_load(&self) -> u32 {
        self.load.take()
    }

    pub(super) fn add_load(&self, requests: u32) {
        self.load.set(self.load.get().saturating_add(requests));
    }

    /// Returns when one more request may go.
    pub(super) async fn admit(&self) {
        while let Some(room_at) = self.full_until() {
            sleep_until(room_at).await;
        }
        if self.is_limited.get() {
            let mut sent = self.sent.borrow_mut();
            sent.push_front(Instant::now());
            sent.truncate(MOST_IN_WINDOW);
        }
        self.add_load(1);
    }

    fn full_until(&self) -> Option<Instant> {
        let room_at = *self.sent.borrow().get(MOST_IN_WINDOW - 1)? + WINDOW;
        (self.is_limited.get() && Instant::now() < room_at).then_some(room_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_ceiling_holds_only_while_it_is_on() {
        let (pace, began) = (Pace::default(), Instant::now());
        pace.limit(true);
        futures::future::join_all((0..41).map(|_| pace.admit())).await;
        assert_eq!(began.elapsed(), WINDOW * 2);

        pace.limit(false);
        futures::future::join_all((0..60).map(|_| pace.admit())).await;
        assert_eq!((began.elapsed(), pace.take_load()), (WINDOW * 2, 101));
    }
}
