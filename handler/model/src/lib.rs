//! Findings and evidence, input as people write it, and the rules that judge objects.
//!
//! It does no I/O, reads no clock but the calendar, and has no async runtime.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used))]

mod cause;
mod doubt;
mod finding;
pub mod input;
pub mod redact;
pub mod rules;

use std::hash::{DefaultHasher, Hash, Hasher};

pub use cause::Cause;
pub use doubt::{Becomes, Doubt, GracePeriod};
pub use finding::{Evaluation, Evidence, Finding, Outputs, Proof, Unproven, Verdict};

/// Stands for a value, among the invocations of one build.
pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// `1 endpoint`, `2 endpoints`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// An error with all its sources, since the last one is usually the one that explains.
pub fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let mut parts: Vec<String> = Vec::new();
    for text in std::iter::successors(Some(error), |e| e.source()).map(ToString::to_string) {
        if !parts.iter().any(|earlier| earlier.contains(&text)) {
            parts.push(text);
        }
    }
    parts.join(": ")
}
