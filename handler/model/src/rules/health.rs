//! Whether an object that was just applied is healthy, when nobody has said what to look for.

use serde_json::Value;

use super::conditions::{self, describe, unmet};
use super::{items, status, text};
use crate::{Cause, Finding};

/// Conditions whose meaning is beyond doubt, with the status that means trouble.
const BAD_CONDITIONS: [(&str, &str); 9] = [
    ("Available", "False"),
    ("Healthy", "False"),
    ("Accepted", "False"),
    ("Reconciled", "False"),
    ("Succeeded", "False"),
    ("Degraded", "True"),
    ("Failed", "True"),
    ("Error", "True"),
    ("Invalid", "True"),
];
/// A `phase` or a `state` that holds one of these.
const BAD_WORDS: [&str; 5] = ["fail", "error", "degraded", "invalid", "unhealthy"];

/// The kind's own rule. A kind that has none gives `Cause::NoRule`, unless it shows trouble.
pub fn is_healthy(
    group: &str,
    kind: &str,
    object: &Value,
    has_status: bool,
) -> Result<(), Finding> {
    status::own_rule(group, kind, object, has_status).unwrap_or_else(|| {
        let seen = "it has no Ready condition, and shows no trouble";
        Err(sign_of_trouble(&object["status"]).map_or(Finding::new(Cause::NoRule, seen), unmet))
    })
}

fn sign_of_trouble(status: &Value) -> Option<String> {
    let is_bad = |(name, bad): &(&str, &str)| {
        conditions::find(status, name).filter(|it| text(&it["status"]).eq_ignore_ascii_case(bad))
    };
    let by_field = || {
        ["phase", "state"].into_iter().find_map(|field| {
            let value = text(&status[field]);
            let is_bad = BAD_WORDS.iter().any(|word| value.to_lowercase().contains(word));
            is_bad.then(|| format!("its {field} is {value:?}"))
        })
    };
    BAD_CONDITIONS.iter().find_map(is_bad).map(describe).or_else(by_field)
}

/// The storage class of a claim that is pending, and for which no Pod has been given a node.
pub fn class_of_unused_claim(group: &str, kind: &str, object: &Value) -> Option<String> {
    let metadata = &object["metadata"];
    let is_unused = (group, kind) == ("", "PersistentVolumeClaim")
        && object["status"]["phase"] == "Pending"
        && metadata["deletionTimestamp"].is_null()
        && metadata["annotations"]["volume.kubernetes.io/selected-node"].is_null()
        && items(&object["status"]["conditions"]).is_empty();
    let class = object["spec"]["storageClassName"].as_str().filter(|class| !class.is_empty());
    class.filter(|_| is_unused).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;
    use simulation::yaml;

    #[test]
    fn a_kind_without_a_rule_is_doubted_unless_it_shows_trouble() {
        let (doubted, held) = (Some(Cause::NoRule), Some(Cause::ConditionUnmet));
        for (status, expected) in [
            ("{conditions: [{type: Ready, status: 'True'}]}", None),
            ("{conditions: [{type: Ready, status: 'False'}]}", held),
            ("null", doubted),
            ("{phase: Running, conditions: [{type: Degraded, status: 'False'}]}", doubted),
            ("{conditions: [{type: Paused, status: 'False'}]}", doubted),
            ("{conditions: [{type: Available, status: 'False'}]}", held),
            ("{conditions: [{type: Degraded, status: 'True'}]}", held),
            ("{conditions: [{type: Stalled, status: 'True'}]}", held),
            ("{phase: CreateFailed}", held),
            ("{state: error}", held),
        ] {
            let verdict = is_healthy("a.example", "Cat", &yaml(&format!("status: {status}")), true);
            assert_eq!(verdict.err().map(|finding| finding.cause), expected, "{status}");
        }
    }
}
