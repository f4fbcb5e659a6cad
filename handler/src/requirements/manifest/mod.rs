//! The objects of a manifest would be admitted, by webhooks that really answered.

mod admits;
mod everywhere;
mod objects;
mod planned;
mod refusal;

pub use admits::Admits;
pub use objects::Manifest;
