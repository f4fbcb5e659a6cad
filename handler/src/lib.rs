//! Waits until the next step of an EKS deployment would succeed.
//!
//! Imports run one way: each module uses only those below it.

// The SDKs' futures nest deeply.
#![recursion_limit = "256"]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used))]

// Front ends.
pub mod cli;
pub mod lambda;

// A plan, put to work.
mod access;
mod engine;
mod spec;

// What ready means, and how it is proven.
mod checks;
mod probe;
mod requirements;

// I/O that decides nothing.
mod aws;
mod kube;
mod timing;

// Pure code.
mod input;
mod model;
mod rules;

#[cfg(test)]
mod simulation;

pub use probe::object::schema::objects as probe_objects;
