//! The Kubernetes side: real servers, and what EKS puts around them.

mod audit;
mod client;
mod control_plane;
mod endpoint;
mod identity;
mod tunnel;
mod workload;

pub use audit::AuditEvent;
pub use client::{ApiError, Kube, kubeconfig};
pub use control_plane::ControlPlane;
pub use endpoint::Endpoint;
pub use identity::{IdentityWebhook, Irsa};
pub use tunnel::{Route, Tunnel};
pub use workload::{Agent, Rollout, pod, pod_env, workload};
