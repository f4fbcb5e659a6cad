//! A lookout whose checks follow a script, for tests on paused time.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Lookout;
use crate::model::{Cause, Finding, Look, Patience, Proof};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Proven,
    Doubted(Cause, Patience),
    Broken(Cause),
    Hangs,
    Panics,
}

/// What a check is from each second on. The first entry starts at 0.
pub type Script = Vec<(f64, State)>;

#[derive(Clone)]
pub struct Scripted {
    pub scripts: Vec<Script>,
    pub origin: Instant,
    pub latency: Duration,
    pub requests_per_look: u32,
    /// When each look began, and at which check.
    pub looks: Rc<RefCell<Vec<(f64, usize)>>>,
    load: Cell<u32>,
}

impl Scripted {
    pub fn new(scripts: Vec<Script>) -> Self {
        Self {
            scripts,
            origin: Instant::now(),
            latency: Duration::from_millis(20),
            requests_per_look: 1,
            looks: Rc::default(),
            load: Cell::default(),
        }
    }

    pub fn now(&self) -> f64 {
        self.origin.elapsed().as_secs_f64()
    }

    pub fn state(&self, check: usize, at: f64) -> State {
        self.scripts[check].iter().rfind(|(from, _)| *from <= at).unwrap().1
    }
}

impl Lookout for Scripted {
    fn checks(&self) -> Vec<(String, Duration)> {
        (0..self.scripts.len()).map(|n| (format!("Check {n}"), Duration::from_secs(2))).collect()
    }

    async fn begin_round(&self, _: bool) -> Result<(), Finding> {
        Ok(())
    }

    async fn look(&self, check: usize) -> Look {
        let state = self.state(check, self.now());
        self.looks.borrow_mut().push((self.now(), check));
        self.load.set(self.load.get() + self.requests_per_look);
        sleep(self.latency).await;
        match state {
            State::Proven => Ok(Proof::of("it answered")),
            State::Doubted(cause, patience) => {
                Ok(Finding::new(cause, "unsure").tolerated(patience).into())
            }
            State::Broken(cause) => Err(Finding::new(cause, "it is broken")),
            State::Hangs => {
                sleep(Duration::from_secs(36)).await;
                Err(Finding::new(Cause::ApiUnavailable, "it timed out"))
            }
            State::Panics => panic!("a scripted panic"),
        }
    }

    fn take_load(&self) -> u32 {
        self.load.take()
    }

    fn unanswered(&self, _: usize) -> Option<Finding> {
        None
    }
}
