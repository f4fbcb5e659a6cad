//! Executes a template that the CDK synthesized. Its manifests go to the real API server, and its
//! gates to the real function, which has only the IAM and RBAC that the template gives it.

mod charts;
mod controllers;
mod deployment;
mod gates;
mod operators;
mod request;
mod resources;
mod template;

pub use self::controllers::{Controller, HOSTNAME};
pub use self::deployment::Deployment;
pub use self::gates::Run;
