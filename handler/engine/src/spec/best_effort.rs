//! `BestEffort`, read apart from the other properties, since it holds even if they cannot be read.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::fields::boolean;
use super::problems::Problems;
use model::input::fold;

pub const BEST_EFFORT: &str = "BestEffort";

/// Whether these properties, as JSON text, ask for it.
pub fn is_asked(properties: &str) -> bool {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(properties).unwrap_or_default();
    let mut given = fields.iter().filter(|(key, _)| fold(key) == fold(BEST_EFFORT));
    given.any(|(_, value)| boolean(value.get().trim_matches('"')) == Some(true))
}

/// Whether it is itself among the problems. It cannot excuse that one.
pub fn is_refused(Problems(problems): &Problems) -> bool {
    problems.iter().any(|problem| problem.split(':').next() == Some(BEST_EFFORT))
}
