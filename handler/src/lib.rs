//! Waits until the next step of an EKS deployment would succeed.

pub mod input;
pub mod rules;
pub mod verdict;
