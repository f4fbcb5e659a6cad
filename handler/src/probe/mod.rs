//! Turns "it should work" into "it did": builds an object that a webhook will see, sends it as a
//! dry run to every API server, and reads the answers.

pub mod aggregated;
pub mod backing;
mod builtin;
mod candidates;
mod exercise;
mod glance;
pub mod identity;
mod memory;
mod pattern;
mod route;
mod scalar;
pub mod schema;
mod search;
pub mod served;
mod sweep;
pub mod tally;

pub use candidates::{Brief, other_versions, ranked_namespaces};
pub use exercise::{exercise, judge, probe_rights, uncounted};
pub use glance::Sign;
pub use memory::Memory;
pub use route::Route;
pub use sweep::Subject;
