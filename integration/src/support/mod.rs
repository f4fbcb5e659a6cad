//! Plumbing that knows nothing of Kubernetes or AWS.

pub mod background;
pub mod command;
pub mod faults;
pub(crate) mod latency;
pub mod log;
pub mod pki;
pub mod process;
pub mod programs;
pub mod proxy;
pub mod random;
pub mod server;
pub mod shared;
pub mod wait;
