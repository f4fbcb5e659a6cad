//! Kubernetes and AWS: sources, watches, connections and dry runs.
//!
//! It decides nothing, and it cannot write to a cluster: its one way to send a body is a dry run.

// The SDKs' futures nest deeply.
#![recursion_limit = "256"]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used))]

pub mod aws;
pub mod kube;
pub mod timing;
