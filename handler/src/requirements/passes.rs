//! Objects of any kind pass a test. A verdict is kept for each, and not the object.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::context::{Context, Requirement};
use crate::input::jsonpath::JsonPath;
use crate::input::quote;
use crate::kube::{Form, Selection};
use crate::model::{Cause, Evaluation, Finding, Proof, count};
use crate::probe::backend;
use crate::rules::kinds::Served;
use crate::rules::rollout::Workload;
use crate::rules::{status, text};

#[derive(Clone, Hash)]
pub enum Test {
    /// The kind's own.
    Ready,
    Condition {
        name: String,
        status: String,
    },
    Value {
        path: JsonPath,
        wanted: Option<String>,
    },
    Absent,
}

#[derive(Clone, Hash)]
pub struct Passes {
    pub served: Served,
    pub namespace: Option<String>,
    pub selection: Selection,
    pub test: Test,
}

/// Why one object does not pass.
#[derive(PartialEq)]
struct Failure {
    finding: Finding,
    /// A workload, whose Pods may know more.
    workload: Option<Workload>,
}

impl Requirement for Passes {
    async fn evaluate(&self, context: &Context) -> Evaluation {
        let Self { served, namespace, selection, test } = self;
        let wants_absence = matches!(test, Test::Absent);
        let form = if wants_absence || served.resource.is_secrets() {
            Form::Metadata
        } else {
            Form::Whole
        };
        let mut key = DefaultHasher::new();
        self.hash(&mut key);
        let (key, this) = (key.finish().to_string(), self.clone());
        let objects = (served, namespace.as_deref(), selection);
        let verdicts =
            context.reader().judged(&key, objects, form, move |it| this.judge(&it)).await?;

        let failures = verdicts.iter().filter_map(|verdict| verdict.as_deref());
        match failures.min_by_key(|failure| !failure.finding.cause.is_final()) {
            None if wants_absence => Ok(Proof::of("there is none")),
            None if verdicts.is_empty() => Err(Finding::new(
                Cause::NotFound,
                match selection {
                    Selection::Name(_) => "it does not exist",
                    _ => "nothing matches the selector",
                },
            )),
            None => Ok(Proof::of(format!("{} passed", count(verdicts.len(), "object")))),
            Some(Failure { finding, .. }) if wants_absence => {
                let left = count(verdicts.len(), "object");
                Err(finding
                    .clone()
                    .reworded(|first| format!("{left} still there, such as {first}")))
            }
            Some(Failure { finding, workload }) => {
                if let Some(workload) = workload {
                    backend::rolled_out(context.reader(), workload).await?;
                }
                Err(finding.clone())
            }
        }
    }
}

impl Passes {
    fn judge(&self, object: &Value) -> Option<Box<Failure>> {
        let (group, kind) = (&self.served.resource.group, &self.served.kind);
        let name = format!("{kind} {}", text(&object["metadata"]["name"]));
        let finding = match &self.test {
            Test::Absent => {
                let finalizers = object["metadata"].get("finalizers");
                let finalizers = finalizers.map(|names| format!(", with finalizers {names}"));
                Finding::new(Cause::StillPresent, name + &finalizers.unwrap_or_default())
            }
            _ => self.test(object).err()?.reworded(|seen| format!("{name}: {seen}")),
        };
        let is_rolling = finding.cause == Cause::RolloutUnfinished;
        let workload = if is_rolling { Workload::of(group, kind, object) } else { None };
        Some(Box::new(Failure { finding, workload }))
    }

    fn test(&self, object: &Value) -> Result<(), Finding> {
        let Served { resource, kind, has_status, .. } = &self.served;
        status::is_current(object)?;
        let outcome = match &self.test {
            Test::Condition { name, status } => status::has_condition(object, name, status),
            Test::Value { path, wanted } => has_value(path, object, wanted.as_deref()),
            _ => status::is_ready(&resource.group, kind, object, *has_status),
        };
        if outcome.is_err() && resource.group == "batch" && kind == "Job" {
            status::job_has_not_failed(object)?;
        }
        outcome
    }
}

fn has_value(path: &JsonPath, object: &Value, wanted: Option<&str>) -> Result<(), Finding> {
    let wanted_json = wanted.and_then(|wanted| serde_json::from_str::<Value>(wanted).ok());
    let passes = |found: &Value| match (found, wanted) {
        (Value::Null, _) => false,
        (Value::String(text), Some(wanted)) => text == wanted,
        (Value::Number(number), Some(wanted)) => wanted.parse().ok() == number.as_f64(),
        (Value::Bool(flag), Some(wanted)) => wanted.eq_ignore_ascii_case(&flag.to_string()),
        (_, Some(_)) => wanted_json.as_ref() == Some(found),
        // A condition's status is the text "False", which is no more ready than `false` is.
        (Value::String(text), None) => !text.is_empty() && !text.eq_ignore_ascii_case("false"),
        (Value::Array(items), None) => !items.is_empty(),
        (Value::Object(fields), None) => !fields.is_empty(),
        (scalar, None) => *scalar != false,
    };
    let found = path.select(object).map_err(|limit| {
        Finding::new(Cause::ConditionUnmet, format!("{path} {limit}"))
            .with_fix("Make JsonPath narrower")
    })?;
    let seen = match found.iter().find(|found| !passes(found)) {
        None if found.is_empty() => "finds nothing".to_owned(),
        None => return Ok(()),
        Some(found) => format!(
            "is {}",
            quote(&found.as_str().map_or_else(|| found.to_string(), str::to_owned))
        ),
    };
    let wanted = wanted.map_or(String::new(), |wanted| format!(", not {}", quote(wanted)));
    Err(Finding::new(Cause::ConditionUnmet, format!("{path} {seen}{wanted}")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_a_path_must_find() {
        let path: JsonPath = ".found[*]".parse().unwrap();
        for (found, wanted, passes) in [
            (json!(["x", 0, true]), None, true),
            (json!([]), None, false),
            (json!([false]), None, false),
            (json!(["False"]), None, false),
            (json!([""]), None, false),
            (json!([[]]), None, false),
            (json!([""]), Some(""), true),
            (json!([]), Some(""), false),
            (json!([3, 3.0]), Some("3"), true),
            (json!([3, 4]), Some("3"), false),
            (json!([false]), Some("False"), true),
            (json!(["true"]), Some("True"), false),
        ] {
            assert_eq!(
                has_value(&path, &json!({"found": found}), wanted).is_ok(),
                passes,
                "{found} {wanted:?}"
            );
        }
    }
}
