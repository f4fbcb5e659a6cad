//! One file for each fact that a check can wait for. Two checks that need one fact share it.

mod addon;
mod agent;
mod api_service;
mod association;
mod context;
mod injected;
mod manifest;
mod passes;
mod rollout;
mod served;
mod token;
mod trust;
mod webhook;

pub use addon::AddonActive;
pub use agent::AGENTS;
pub use api_service::ApiServiceReady;
pub use association::Associated;
pub use context::{Context, Key, Required, Requirement};
pub use injected::{Identity, Injected};
pub use manifest::{Manifest, require_admission};
pub use passes::{Criteria, Passes, Test};
pub use rollout::{Rollout, Unfinished, has_role};
pub use served::{Listable, Served};
pub use token::TokenIssued;
pub use trust::{Caller, Trusted};
pub use webhook::require_webhooks;
