//! Weighs the text in a spec that grows when it is read, before any of it is.

use std::collections::BTreeMap;

use serde_json::Value;

use super::properties::MAX_CHECKS;
use model::input::weight::Allowance;
use model::input::{cel, fold, jsonpath, manifest, text};
use model::rules::{self, items};

const PER_PATH_BYTE: usize = 128;
const PER_CEL_BYTE: usize = 512;
/// Any other text may be a list of names.
const PER_COMMA: usize = 64;

/// Why a manifest cannot be parsed, by its path. It has no known weight, so it must not be read.
pub type Unreadable = BTreeMap<String, String>;

/// The error names the field at which the allowance ran out.
pub fn weigh_expansion(
    properties: &Value,
    allowance: &mut Allowance,
) -> Result<Unreadable, String> {
    let mut unreadable = Unreadable::new();
    for (key, checks) in fields(properties) {
        let list = match fold(key).as_str() {
            // It is refused unread.
            _ if items(checks).len() > MAX_CHECKS => continue,
            "checks" => "Checks",
            "deletechecks" => "DeleteChecks",
            _ => continue,
        };
        for (index, check) in items(checks).iter().enumerate() {
            for (key, written) in fields(check) {
                let paths = fields(written).filter(|_| fold(key) == "outputs");
                let paths: usize =
                    paths.map(|(_, it)| rules::text(it).len().min(jsonpath::MAX_LEN)).sum();
                let problem = |problem| format!("{list}[{index}].Outputs: {problem}");
                allowance.take(paths * PER_PATH_BYTE).map_err(problem)?;

                let Some(written) = written.as_str() else { continue };
                let (field, (weight, problem)) = match fold(key).as_str() {
                    "manifest" if written.len() > manifest::MAX_BYTES => continue,
                    "manifest" => (".Manifest", text::weigh_manifest(written)),
                    "jsonpath" if written.len() > jsonpath::MAX_LEN => continue,
                    "jsonpath" => (".JsonPath", (written.len() * PER_PATH_BYTE, None)),
                    "expression" | "failwhen" | "where" | "expect" => {
                        ("", (written.len().min(cel::MAX_LEN) * PER_CEL_BYTE, None))
                    }
                    _ => ("", (written.matches(',').count() * PER_COMMA, None)),
                };
                let path = format!("{list}[{index}]{field}");
                allowance.take(weight).map_err(|problem| format!("{path}: {problem}"))?;
                unreadable.extend(problem.map(|problem| (path, problem)));
            }
        }
    }
    Ok(unreadable)
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
