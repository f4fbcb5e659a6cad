//! A real Kubernetes control plane and stand-ins for AWS, on loopback, to test eks-gate against.
//!
//! Start at [`Scenario`]. A scenario breaks something, starts a [`Gate`], sees it wait, heals, and sees it open:
//!
//! ```ignore
//! let scenario = Scenario::new("no-endpoints").await?;
//! let operator = scenario.operator("widgets").install_broken(WebhookFault::NoEndpoints).await?;
//!
//! let gate = scenario.gate([operator.webhook_check()]).start()?;
//! gate.waits_with("no-endpoints").await?;
//!
//! operator.heal().await?;
//! gate.opens_with("proven").await?;
//! operator.apply_on_every_replica().await?;
//! ```

mod access;
pub mod aws;
pub mod cdk;
pub mod cluster;
mod gate;
pub mod lambda;
pub mod operator;
mod sandbox;
mod scenario;
pub mod stack;
pub mod support;
pub mod tooling;

pub use anyhow::Result;

pub use aws::{Aws, Identity};
pub use cluster::{Agent, ApiError, Irsa, Kube, Rollout};
pub use gate::{Gate, GateBuilder};
pub use lambda::{Lambda, Outcome};
pub use operator::{Answer, Backend, Link, Operator, OperatorBuilder, Readiness, WebhookFault};
pub use sandbox::Sandbox;
pub use scenario::Scenario;
pub use stack::{Reply, Stack};
pub use support::command::{Command, Output};
pub use support::faults::Fault;
pub use support::wait::eventually;
