//! Objects of any kind pass a test. A verdict is kept for each, and not the object.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use serde_json::Value;

use super::context::{Context, Requirement};
use crate::input::jsonpath::JsonPath;
use crate::input::quote;
use crate::kube::{Form, Selection};
use crate::model::{Cause, Evaluation, Finding, GracePeriod, Proof, count};
use crate::probe::diagnosis;
use crate::rules::kinds::Served;
use crate::rules::stuck::Stuck;
use crate::rules::{conditions, status, text};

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

#[derive(PartialEq)]
enum Verdict {
    Passed,
    /// It has run to its end, and may be removed at any moment.
    Finished,
    /// It asks for nothing yet, so that it passes shows nothing.
    Unproven(Box<Finding>),
    Failed(Box<(Finding, Stuck)>),
}

impl Requirement for Passes {
    async fn evaluate(&self, context: &Context) -> Evaluation {
        let (verdicts, has_finished) =
            (self.verdicts(context).await?, &context.prober.history.has_finished);
        let failures = verdicts.iter().filter_map(|verdict| match &**verdict {
            Verdict::Failed(failure) => Some(&**failure),
            _ => None,
        });
        if let Some((finding, stuck)) = failures.min_by_key(|(it, _)| !it.cause.is_final()) {
            has_finished.set(false);
            let finding = match (&self.test, verdicts.len()) {
                (Test::Absent, left @ 2..) => finding
                    .clone()
                    .reworded(|first| format!("{left} objects are still there: {first}")),
                _ => finding.clone(),
            };
            return Err(diagnosis::explain(context.reader(), stuck, finding).await);
        }
        if verdicts.is_empty() {
            return match self.test {
                Test::Absent => Ok(Proof::of("there is none")),
                _ if has_finished.get() => {
                    Ok(Proof::of("it completed, and has been removed since"))
                }
                _ => Err(self.not_found()),
            };
        }
        has_finished.set(verdicts.iter().all(|verdict| **verdict == Verdict::Finished));
        let unproven = verdicts.iter().find_map(|verdict| match &**verdict {
            Verdict::Unproven(finding) => {
                Some(Finding::clone(finding).tolerated(GracePeriod::Full))
            }
            _ => None,
        });
        Ok(unproven.map_or_else(
            || Proof::of(format!("{} passed", count(verdicts.len(), "object"))),
            Proof::from,
        ))
    }
}

impl Passes {
    async fn verdicts(&self, context: &Context) -> Result<Vec<Rc<Verdict>>, Finding> {
        let Self { served, namespace, selection, test } = self;
        // A namespace's status says what keeps it.
        let needs_content = !matches!(test, Test::Absent) || served.is_namespaces();
        let form = if needs_content && !served.resource.is_secrets() {
            Form::Whole
        } else {
            Form::Metadata
        };
        let mut key = DefaultHasher::new();
        self.hash(&mut key);
        let (this, history) = (self.clone(), Rc::clone(&context.prober.history));
        let judge = move |object| {
            let verdict = this.judge(&object);
            // It may complete and be removed between two evaluations.
            history.has_finished.set(history.has_finished.get() || verdict == Verdict::Finished);
            verdict
        };
        let objects = (served, namespace.as_deref(), selection);
        context.reader().judged(&key.finish().to_string(), objects, form, judge).await
    }

    fn not_found(&self) -> Finding {
        let seen = match self.selection {
            Selection::Name(_) => "it does not exist",
            _ => "nothing matches the selector",
        };
        match (&*self.served.resource.group, &*self.served.kind) {
            ("batch", "Job") => Finding::new(Cause::NotFound, seen).with_fix(
                "Check the name and namespace. If it ran before the gate looked, ttlSecondsAfterFinished may have removed it: raise that",
            ),
            _ => Finding::new(Cause::NotFound, seen),
        }
    }

    fn judge(&self, object: &Value) -> Verdict {
        let (group, kind) = (&*self.served.resource.group, &*self.served.kind);
        let name = format!("{kind} {}", text(&object["metadata"]["name"]));
        if matches!(self.test, Test::Absent) {
            let finding =
                status::why_present(group, kind, object).reworded(|why| format!("{name} {why}"));
            let is_leaving = !object["metadata"]["deletionTimestamp"].is_null();
            return Verdict::Failed(Box::new((
                finding,
                if is_leaving { Stuck::by_events(object) } else { Stuck::default() },
            )));
        }
        let has_finished = status::has_finished(group, kind, object);
        let is_current = if has_finished { Ok(()) } else { status::is_current(object) };
        let stuck =
            || if is_current.is_ok() { Stuck::of(group, kind, object) } else { Stuck::default() };
        let has_no_node = (group, kind) == ("apps", "DaemonSet")
            && object["status"]["desiredNumberScheduled"] == 0;
        match is_current.clone().and_then(|()| self.test(object)) {
            Ok(()) if has_finished => Verdict::Finished,
            Ok(()) if has_no_node && matches!(self.test, Test::Ready) => {
                let seen = format!("{name} wants no Pod, because no node fits it");
                Verdict::Unproven(Box::new(Finding::new(Cause::NoNodes, seen)))
            }
            Ok(()) => Verdict::Passed,
            Err(finding) => Verdict::Failed(Box::new((
                finding.reworded(|seen| format!("{name}: {seen}")),
                stuck(),
            ))),
        }
    }

    fn test(&self, object: &Value) -> Result<(), Finding> {
        let Served { resource, kind, has_status, .. } = &self.served;
        let outcome = match &self.test {
            Test::Condition { name, status } => {
                status::has_condition(&resource.group, kind, object, name, status)
            }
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
        None => {
            let stale = conditions::stale_report_with(object, &found);
            return stale.map_or(Ok(()), |it| {
                conditions::is_current(object, it, &format!("what {path} finds"))
            });
        }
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
