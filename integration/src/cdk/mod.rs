//! Executes a template that the CDK synthesized. Its manifests go to the real API server, and its
//! gates to the real function, which has only the roles and the access that the template gives it.

mod access;
mod charts;
mod controllers;
mod deployment;
mod gates;
mod kubectl;
mod operators;
mod race;
mod request;
mod resources;
mod template;

pub use self::access::AWS_AUTH;
pub use self::controllers::{Controller, HOSTNAME};
pub use self::deployment::Deployment;
pub use self::gates::Run;
