//! Waits until the next step of an EKS deployment would succeed.

pub mod aws;
pub mod checks;
pub mod cluster;
pub mod input;
pub mod link;
pub mod probe;
pub mod rules;
pub mod verdict;
