//! What is kept of one requirement between its evaluations.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::Duration;

use client::kube::Memory;
use model::{Finding, Outputs};

/// The engine reads these fields. What only the requirement and its probes need is in `memory`.
#[derive(Default)]
pub struct History {
    /// How long the last dry run took to be answered.
    pub latency: Cell<Duration>,
    /// The Jobs that it has seen complete, so that their removal takes nothing back.
    pub completed: RefCell<BTreeSet<u64>>,
    /// The last value that was seen of each.
    pub outputs: RefCell<Outputs>,
    /// What to report if the time ends while a probe is out.
    pub silence: RefCell<Option<Finding>>,
    /// A server failed after it had succeeded, or may have in an earlier invocation, and no long
    /// run of successes has followed.
    pub has_flapped: Cell<bool>,
    pub(super) memory: Memory,
}
