//! What one requirement has learned from its earlier evaluations.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use super::choice::Probe;
use super::route::Route;
use crate::kube::DryRun;
use crate::model::{Cause, Finding, Outputs};
use crate::rules::counters::Counters;

#[derive(Default)]
pub struct History {
    /// A server failed after it had succeeded, and no long run of successes has followed.
    pub(super) has_flapped: Cell<bool>,
    pub(super) passed_on: RefCell<HashSet<String>>,
    pub(super) last_failure: RefCell<Option<FailedRound>>,
    /// By server, with when it was read.
    pub(super) counters: RefCell<HashMap<String, (Instant, Rc<Counters>)>>,
    pub(super) chosen: RefCell<Vec<(Route, Chosen)>>,
    pub(super) pod: RefCell<Option<ProbePod>>,
    pub(super) proxy_refused_at: Cell<Option<Instant>>,
    /// How long the last dry run took to be answered.
    pub latency: Cell<Duration>,
    /// The Jobs that it has seen complete, so that their removal takes nothing back.
    pub completed: RefCell<BTreeSet<u64>>,
    /// The last value that was seen of each.
    pub outputs: RefCell<Outputs>,
    /// These two are for an object of a manifest.
    pub was_admitted: Cell<bool>,
    pub distrust: Cell<Distrust>,
    /// What to report if the time ends while a probe is out.
    pub silence: RefCell<Option<Finding>>,
    own: RefCell<Option<Rc<dyn Any>>>,
}

impl History {
    /// For a wait that began in another invocation, where anything may have flapped.
    pub fn resumed() -> Self {
        Self { has_flapped: Cell::new(true), ..Self::default() }
    }

    /// What only this type of requirement remembers. It has one such type.
    pub fn own<T: Default + 'static>(&self) -> Rc<RefCell<T>> {
        let mut own = self.own.borrow_mut();
        Rc::clone(own.get_or_insert_with(|| Rc::<RefCell<T>>::default()))
            .downcast()
            .unwrap_or_default()
    }
}

/// The probe that gets to a route's backend, so that the search for one is not repeated.
#[derive(Clone)]
pub(super) struct Chosen {
    pub probe: Rc<Probe>,
    /// It gets past the webhook whether or not that answers.
    pub needs_counters: bool,
    /// For a webhook that has failed open: every probe that gets to it, and when they were found.
    pub spares: Option<(VecDeque<Rc<Probe>>, Instant)>,
    /// It passed when it was last sent.
    pub has_passed: bool,
}

impl Chosen {
    /// Goes round the spares.
    pub fn take_next(&mut self) {
        if let Some((spares, _)) = &mut self.spares
            && let Some(next) = spares.pop_front()
        {
            self.probe = Rc::clone(&next);
            spares.push_back(next);
        }
    }
}

/// A Pod that was admitted, so that the search for one is not repeated.
#[derive(Clone)]
pub struct ProbePod {
    pub write: DryRun,
    pub is_stored: bool,
}

#[derive(Clone)]
pub(super) struct FailedRound {
    pub server: String,
    pub cause: Cause,
    pub failed: usize,
    pub sent: usize,
    pub at: Instant,
}

/// What it takes to believe that an object which was refused is now admitted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Distrust {
    #[default]
    None,
    /// One API server's cache may be behind.
    EveryServer,
    /// One of a webhook's Pods may be, or it fails now and then.
    LongRun,
}
