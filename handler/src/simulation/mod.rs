//! A cluster whose state is a function of time, behind the gate's real client. It lets tests run
//! the real checks, requirements and scheduler on paused time.

mod admission;
mod api_server;
mod cluster;
mod network;
mod objects;
mod operator;
mod script;

pub use cluster::{Faults, Outage, Simulation};
pub use operator::{Churn, Operator, Quirk, State};
pub use script::Script;
