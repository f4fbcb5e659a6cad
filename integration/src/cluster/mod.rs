//! The Kubernetes side: real servers, and what EKS puts around them.

mod audit;
mod client;
mod control_plane;
mod endpoint;
mod identity;
mod interceptor;
mod kubelet;
mod metrics;
mod tunnel;
mod workload;

pub use audit::AuditEvent;
pub use client::{ApiError, Kube, kubeconfig};
pub(crate) use control_plane::free_port;
pub use control_plane::{ControlPlane, Controllers, Settings};
pub use endpoint::Endpoint;
pub use identity::{IdentityWebhook, Irsa};
pub use interceptor::{Interceptor, Interference};
pub use kubelet::{CRASHING_IMAGE, MISSING_IMAGE, SERVES_ON, UNREADY_IMAGE};
pub(crate) use tunnel::pod_address;
pub use tunnel::{Route, Tunnel};
pub use workload::{Agent, Rollout, pod, pod_env, workload};
