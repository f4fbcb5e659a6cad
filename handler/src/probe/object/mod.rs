//! Builds something that a webhook will see.

pub mod builtin;
mod pattern;
mod scalar;
pub mod schema;
