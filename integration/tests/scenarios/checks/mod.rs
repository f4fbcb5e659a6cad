//! What each kind of check proves, and what it says when it cannot.

mod admission;
mod applying;
mod associations;
mod fail_open;
mod irsa;
mod manifest;
mod objects;
mod operator;
mod pod_templates;
mod pods;
mod releases;
mod resource;
pub mod stage;
mod statuses;
mod without_proof;
