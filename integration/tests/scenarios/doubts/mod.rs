//! Sound clusters that a gate could take for broken, each beside the fault that it must still hold.
//! The gates have least privilege, and default settings but for a `Timeout` that shortens a grace period.

mod answers;
mod metrics;
mod pods;
mod releases;
mod waits;
