//! Builds something that a webhook will see.

pub mod builtin;
mod fuller;
mod pattern;
mod scalar;
pub mod schema;

pub use fuller::{ANNOTATION, USUAL_LABELS, fuller, with_usual_metadata};
