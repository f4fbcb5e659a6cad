use std::str::FromStr;

use futures::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Check;
use crate::cluster::{Form, Path, View};
use crate::input::jsonpath::JsonPath;
use crate::input::names::{ApiVersion, Kind, Label, LabelQuery, ObjectName};
use crate::input::{quote, written_as_text};
use crate::link::Scene;
use crate::model::{Cause, Finding, Look, Proof, count};
use crate::probe::{Memory, backing};
use crate::rules::grants::{CRDS, Grants, Need, READ, WATCH};
use crate::rules::kinds::Served;
use crate::rules::rollout::Workload;
use crate::rules::{status, text};

/// Any object passes a test, for its current generation. Give `Name` or `Selector`, and at most one
/// of `Condition`, `JsonPath` and `Absent`; with none, the kind's own rule applies.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Resource {
    /// Such as `apps/v1`.
    api_version: ApiVersion,
    /// Such as `Deployment`.
    kind: Kind,
    /// Without it, `Name` is looked for in `default`, and `Selector` in every namespace.
    namespace: Option<Label>,
    /// The object's name.
    name: Option<ObjectName>,
    /// A label selector as kubectl takes it. There must be a match, and every match must pass.
    selector: Option<LabelQuery>,
    /// A status condition, such as `Available` or `Ready=False`.
    condition: Option<Condition>,
    /// A path in kubectl's dialect. Without `Value`, it must find something other than `false`.
    json_path: Option<JsonPath>,
    /// What everything that `JsonPath` finds must equal. An empty string is taken literally.
    value: Option<String>,
    /// Wait until there is no such object.
    absent: Option<bool>,
}

struct Condition {
    name: String,
    status: String,
}

written_as_text!(Condition, {"type": "string"});

impl FromStr for Condition {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        // `kubectl wait --for` puts `condition=` first.
        let bare = written.trim().trim_start_matches("condition=");
        let (name, status) = bare.split_once('=').unwrap_or((bare, "True"));
        let (name, status) = (name.trim().to_owned(), status.trim().to_owned());
        let is_status =
            ["True", "False", "Unknown"].iter().any(|known| known.eq_ignore_ascii_case(&status));
        if name.is_empty() || !is_status {
            return Err(format!(
                "{} is not a condition, such as Available or Ready=False",
                quote(written)
            ));
        }
        Ok(Self { name, status })
    }
}

impl Resource {
    fn is_secret(&self) -> bool {
        &*self.api_version == "v1" && self.kind.eq_ignore_ascii_case("Secret")
    }

    fn wants_absence(&self) -> bool {
        self.absent == Some(true)
    }

    fn uses_own_rule(&self) -> bool {
        self.condition.is_none() && self.json_path.is_none() && !self.wants_absence()
    }

    async fn prove(&self, view: &View) -> Look {
        let mut served = view.kind(&self.api_version, &self.kind).await?;
        let objects = self.fetch(view, &served).await?;
        if self.uses_own_rule() && !served.has_status && !objects.is_empty() {
            served.has_status = declares_status(view, &served).await?;
        }
        let name =
            |object: &Value| format!("{} {}", served.kind, text(&object["metadata"]["name"]));
        match (objects.first(), self.wants_absence()) {
            (None, true) => return Ok(Proof::of("there is none")),
            (None, false) => {
                let seen = if self.name.is_some() {
                    "it does not exist"
                } else {
                    "nothing matches the selector"
                };
                return Err(Finding::new(Cause::NotFound, seen));
            }
            (Some(first), true) => {
                let finalizers = first["metadata"]
                    .get("finalizers")
                    .map(|names| format!(", with finalizers {names}"));
                let (left, first) = (count(objects.len(), "object"), name(first));
                let seen = format!(
                    "{left} still there, such as {first}{}",
                    finalizers.unwrap_or_default()
                );
                return Err(Finding::new(Cause::StillPresent, seen));
            }
            (Some(_), false) => {}
        }

        let failures =
            objects.iter().filter_map(|object| Some((object, self.test(&served, object).err()?)));
        let Some((object, finding)) = failures.min_by_key(|(_, finding)| !finding.cause.is_final())
        else {
            return Ok(Proof::of(format!("{} passed", count(objects.len(), "object"))));
        };
        if finding.cause == Cause::RolloutUnfinished {
            backing::rolled_out(view, &Workload::new(&served.kind, object.clone())).await?;
        }
        Err(finding.reworded(|seen| format!("{}: {seen}", name(object))))
    }

    async fn fetch(&self, view: &View, served: &Served) -> Result<Vec<Value>, Finding> {
        let needs_no_body = self.wants_absence() || served.resource.is_secrets();
        if let Some(name) = &self.name {
            let path =
                Path::of(served, Some(self.namespace.as_deref().unwrap_or("default"))).join(name);
            let form = if needs_no_body { Form::Metadata } else { Form::Whole };
            return Ok(view.api.get(&path, form).await?.into_iter().collect());
        }
        let path = Path::of(served, self.namespace.as_deref())
            .selecting(self.selector.as_deref().unwrap_or_default());
        view.api.list(&path, if needs_no_body { Form::MetadataList } else { Form::Whole }).await
    }

    fn test(&self, served: &Served, object: &Value) -> Result<(), Finding> {
        let group = &served.resource.group;
        status::is_current(object)?;
        let outcome = match (&self.condition, &self.json_path) {
            (Some(condition), _) => {
                status::has_condition(object, &condition.name, &condition.status)
            }
            (_, Some(path)) => has_value(path, object, self.value.as_deref()),
            _ => status::is_ready(group, &served.kind, object, served.has_status),
        };
        if outcome.is_err() && group == "batch" && served.kind == "Job" {
            status::job_has_not_failed(object)?;
        }
        outcome
    }
}

/// A CRD may give its objects a status without the subresource that discovery shows.
async fn declares_status(view: &View, served: &Served) -> Result<bool, Finding> {
    match view.schema(served).await {
        // Built-in kinds are looked up too, by identities that have no cause to read CRDs.
        Err(finding)
            if finding.cause == Cause::ReadForbidden
                && served.resource.group.ends_with(".k8s.io") =>
        {
            Ok(false)
        }
        schema => Ok(schema?.is_some_and(|schema| schema["properties"]["status"].is_object())),
    }
}

fn has_value(path: &JsonPath, object: &Value, wanted: Option<&str>) -> Result<(), Finding> {
    let passes = |found: &Value| match (found, wanted) {
        (Value::Null, _) => false,
        (Value::String(text), Some(wanted)) => text == wanted,
        (Value::Number(number), Some(wanted)) => wanted.parse().ok() == number.as_f64(),
        (Value::Bool(flag), Some(wanted)) => wanted.eq_ignore_ascii_case(&flag.to_string()),
        (_, Some(wanted)) => {
            serde_json::from_str::<Value>(wanted).is_ok_and(|wanted| wanted == *found)
        }
        // A condition's status is the text "False", which is no more ready than `false` is.
        (Value::String(text), None) => !text.is_empty() && !text.eq_ignore_ascii_case("false"),
        (Value::Array(items), None) => !items.is_empty(),
        (Value::Object(fields), None) => !fields.is_empty(),
        (scalar, None) => *scalar != false,
    };
    let found = path.select(object);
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

impl Check for Resource {
    fn label(&self) -> String {
        let namespace =
            self.namespace.as_ref().map_or(String::new(), |namespace| format!("{namespace}/"));
        let target = self.name.as_deref().or(self.selector.as_deref()).unwrap_or_default();
        format!("Resource {} {namespace}{target}", self.kind)
    }

    fn look<'a>(&'a self, scene: &'a Scene, _: &'a Memory) -> LocalBoxFuture<'a, Look> {
        Box::pin(self.prove(&scene.view))
    }

    fn needs() -> Vec<Need> {
        vec![
            Need::Named(READ, "{resource}", "{Name}"),
            Need::All(WATCH, "{selected}"),
            // A kind's own rule depends on whether its CRD gives it a status.
            Need::Named(READ, CRDS, "{crd}"),
            Need::Secret { namespace: "{namespace}", name: "{secret}" },
        ]
    }

    fn access(&self, grants: &mut Grants) {
        let resource = grants.resource_of(&self.api_version, &self.kind);
        let reads_crd = self.uses_own_rule() && resource.group.contains('.');
        let (resource, name) = (&*resource.to_string(), self.name.as_deref());
        let values = [
            ("resource", Some(resource)),
            ("Name", name),
            ("selected", name.is_none().then_some(resource)),
            ("crd", reads_crd.then_some(resource)),
            ("namespace", self.namespace.as_deref().or(Some("default"))),
            ("secret", name.filter(|_| self.is_secret())),
        ];
        grants.fill(&Self::needs(), &values);
    }

    fn problems(&self) -> Vec<String> {
        let tests = [self.condition.is_some(), self.json_path.is_some(), self.wants_absence()];
        let reads_content =
            self.selector.is_some() || self.json_path.is_some() || self.condition.is_some();
        [
            (self.name.is_some() == self.selector.is_some(), "give either Name or Selector"),
            (tests.iter().filter(|given| **given).count() > 1, "give at most one of Condition, JsonPath and Absent"),
            (self.value.as_ref().is_some_and(|value| !value.is_empty()) && self.json_path.is_none(), "Value needs JsonPath"),
            (
                self.is_secret() && reads_content,
                "a Secret is read by Name and as metadata alone, so it takes no JsonPath, Condition or Selector",
            ),
        ]
        .into_iter()
        .filter(|(is_broken, _)| *is_broken)
        .map(|(_, rule)| rule.to_owned())
        .collect()
    }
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
