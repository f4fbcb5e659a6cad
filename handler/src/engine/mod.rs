//! Owns time and load: which requirement to evaluate when, and when the gate opens.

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
#[cfg(test)]
mod tests;
mod wait;
mod watches;

pub use clock::Clock;
pub use handover::Clocks;
pub use options::{WaitOptions, eks_access};
pub use report::{CheckReport, Report};
pub use wait::Wait;
