//! What each kind of check proves, and what it says when it cannot.

mod admission;
mod fail_open;
mod irsa;
mod manifest;
mod objects;
mod operator;
mod pods;
mod resource;
pub mod stage;
mod without_proof;
