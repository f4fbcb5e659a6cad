//! What a front end calls: [`spec::read`] turns text into a plan, and a [`Wait`] runs it to a [`Report`].
//!
//! It owns time and load: which requirement to evaluate when, and when the gate opens. It judges no object, and
//! knows nothing of Lambda or of a terminal.

// The SDKs' futures nest deeply.
#![recursion_limit = "256"]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used))]

pub mod access;
mod budget;
mod check_state;
mod clock;
mod evaluation;
mod graph;
mod handover;
mod look;
mod node;
mod options;
mod report;
mod retry;
mod runner;
mod scheduler;
pub mod spec;
#[cfg(test)]
mod tests;
mod wait;
mod watches;

pub use clock::Clock;
pub use handover::Clocks;
pub use options::{SHORT_GRACE, WaitOptions, eks_access};
pub use report::{CheckReport, Report};
pub use wait::Wait;
