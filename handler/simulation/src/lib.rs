//! A cluster whose state is a function of time, behind the gate's real client. It lets tests run
//! the real checks, requirements and scheduler on paused time.

mod admission;
mod api_server;
mod cluster;
mod expressions;
mod network;
mod objects;
mod operator;
mod script;

pub use cluster::{Faults, Outage, Simulation};
pub use expressions::expressions;
pub use operator::{Churn, Operator, Quirk, State};
pub use script::Script;

/// An object of a test, read as the API server's JSON would be.
pub fn yaml<T: serde::de::DeserializeOwned>(text: &str) -> T {
    serde_json::from_value(serde_saphyr::from_str(text).unwrap()).unwrap()
}
