//! The objects of a manifest would be admitted, by webhooks that really answered.

mod admits;
mod distrust;
mod everywhere;
mod objects;
mod planned;
mod pods;
mod refusal;
mod trial;

pub use admits::require_admission;
pub use objects::Manifest;
