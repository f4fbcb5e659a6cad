use std::str::FromStr;

use futures::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::Check;
use crate::input::jsonpath::JsonPath;
use crate::input::names::{ApiVersion, Kind, Label, LabelQuery, ObjectName};
use crate::input::{quote, written_as_text};
use crate::kube::{Reader, Selection};
use crate::model::{Cause, Evaluation, Finding, Proof};
use crate::requirements::{Context, Passes, Test};
use crate::rules::grants::{CRDS, Grants, Need, READ, WATCH};
use crate::rules::kinds::Served;
use crate::rules::template;

/// Any object passes a test, for its current generation. Give `Name` or `Selector`, and at most one
/// of `Condition`, `JsonPath` and `Absent`; with none, the kind's own rule applies.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Resource {
    /// Such as `apps/v1`.
    api_version: ApiVersion,
    /// Such as `Deployment`.
    kind: Kind,
    /// Without it, `Name` is looked for in `default`, or in the CLI in the namespace of the
    /// kubeconfig's context, and `Selector` everywhere.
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

    fn test(&self) -> Test {
        match (&self.condition, &self.json_path) {
            (Some(Condition { name, status }), _) => {
                Test::Condition { name: name.clone(), status: status.clone() }
            }
            (_, Some(path)) => Test::Value { path: path.clone(), wanted: self.value.clone() },
            _ if self.wants_absence() => Test::Absent,
            _ => Test::Ready,
        }
    }
}

/// A CRD may give its objects a status without the subresource that discovery shows.
async fn declares_status(reader: &Reader, served: &Served) -> Result<bool, Finding> {
    match reader.schema(served, |schema| schema["properties"]["status"].is_object()).await {
        // Built-in kinds are looked up too, by identities that have no cause to read CRDs.
        Err(finding)
            if finding.cause == Cause::ReadForbidden
                && served.resource.group.ends_with(".k8s.io") =>
        {
            Ok(false)
        }
        declared => Ok(*declared? == Some(true)),
    }
}

impl Check for Resource {
    fn label(&self) -> String {
        let namespace =
            self.namespace.as_ref().map_or(String::new(), |namespace| format!("{namespace}/"));
        let target = self.name.as_deref().or(self.selector.as_deref()).unwrap_or_default();
        format!("Resource {} {namespace}{target}", self.kind)
    }

    fn expand<'a>(&'a self, context: &'a Context) -> LocalBoxFuture<'a, Evaluation> {
        Box::pin(async move {
            let mut served = context.reader().kind(&self.api_version, &self.kind).await?;
            if self.uses_own_rule() && !served.has_status {
                served.has_status = declares_status(context.reader(), &served).await?;
            }
            let (selection, namespace) = match (&self.name, self.namespace.as_deref()) {
                (Some(name), namespace) => {
                    let default = &*context.reader().api.default_namespace;
                    (Selection::Name(name.to_string()), namespace.or(Some(default)))
                }
                (None, namespace) => (
                    Selection::Labels(self.selector.as_deref().unwrap_or_default().to_owned()),
                    namespace,
                ),
            };
            context.require(Passes {
                served,
                namespace: namespace.map(str::to_owned),
                selection,
                test: self.test(),
            });
            Ok(Proof::default())
        })
    }

    fn needs() -> Vec<Need> {
        vec![
            Need::Named(READ, "{resource}", "{Name}"),
            Need::All(WATCH, "{selected}"),
            // A kind's own rule depends on whether its CRD gives it a status.
            Need::Named(READ, CRDS, "{crd}"),
            Need::Secret { namespace: "{namespace}", name: "{secret}" },
            Need::All(WATCH, "{pods}"),
            Need::All(WATCH, "{events}"),
        ]
    }

    fn access(&self, grants: &mut Grants) {
        let default = grants.default_namespace.clone().unwrap_or("default".to_owned());
        for resource in grants.resources_of(&self.api_version, &self.kind) {
            let reads_crd = self.uses_own_rule() && resource.group.contains('.');
            let has_pods = template::place_of_template(&resource.group, &self.kind).is_some();
            let (resource, name) = (&*resource.to_string(), self.name.as_deref());
            let values = [
                ("resource", Some(resource)),
                ("Name", name),
                ("selected", name.is_none().then_some(resource)),
                ("crd", reads_crd.then_some(resource)),
                ("namespace", self.namespace.as_deref().or(Some(&default))),
                ("secret", name.filter(|_| self.is_secret())),
                ("events", (!self.is_secret()).then_some("events")),
                ("pods", has_pods.then_some("pods")),
            ];
            grants.fill(&Self::needs(), &values);
        }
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
