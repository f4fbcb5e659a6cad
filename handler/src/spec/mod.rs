//! A JSON value in; a valid plan, or every problem with its path, out.

mod fields;
pub mod reference;
pub mod schema;
pub mod template;
#[cfg(test)]
mod tests;

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use self::fields::{Fields, Reader};
use crate::checks::{Check, KINDS};
use crate::input::duration::Span;
use crate::input::names::{ClusterName, ExternalId, Region, RoleArn};
use crate::input::{fold, text};

pub const MAX_CHECKS: usize = 500;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const MIN_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_TIMEOUT: Duration = Duration::from_secs(55 * 60);

/// The properties of a `Custom::EksGate`, which are also a spec for the CLI and the payload of a
/// direct invocation.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", default)]
pub struct Properties {
    /// The cluster's name or ARN; an ARN also gives the Region. Required in Lambda. Without it, the
    /// CLI uses the kubeconfig.
    pub cluster_name: Option<ClusterName>,
    /// From 1 to 500 checks, which must all be ready at the same time.
    checks: Option<Vec<Value>>,
    /// The whole wait: `10m` by default, and at most `55m`.
    timeout: Option<Span>,
    /// How long a check must stay ready: `2s` by default, and `5s` for identity checks. `0s` is one
    /// clean sweep. It must be below `Timeout`.
    pub stable_for: Option<Span>,
    /// Keep waiting where a check would pass as `observed`.
    pub require_proof: Option<bool>,
    /// A role to assume for EKS and the cluster, also in another account.
    pub assume_role_arn: Option<RoleArn>,
    /// The external id that the role asks for.
    pub external_id: Option<ExternalId>,
    /// The cluster's Region, if it is not the function's own.
    region: Option<Region>,
    /// Any value. Changing it runs the gate again.
    trigger: Option<Value>,
    /// Checks to wait for on Delete, so that dependants drain before their operator goes. They never
    /// fail the Delete.
    delete_checks: Option<Vec<Value>>,
    /// CloudFormation's own: the function's ARN.
    service_token: Option<Value>,
    /// CloudFormation's own: the seconds that it waits for a reply. The gate answers before then.
    pub service_timeout: Option<Span>,
}

impl Properties {
    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(DEFAULT_TIMEOUT, |span| span.0)
    }

    pub fn region(&self) -> Option<&str> {
        self.cluster_name.as_ref().and_then(ClusterName::region).or(self.region.as_deref())
    }
}

#[derive(Default)]
pub struct Plan {
    pub properties: Properties,
    pub checks: Vec<Box<dyn Check>>,
    pub delete_checks: Vec<Box<dyn Check>>,
    /// How many of a template's checks are left out because CloudFormation must resolve them.
    pub unresolved: usize,
}

/// Where the properties came from, which decides what they may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    CloudFormation,
    /// As CloudFormation, before its functions are resolved.
    Template,
    Invocation,
    Cli,
}

/// Each is a path, a colon and what is wrong there.
#[derive(Debug, Default, PartialEq)]
pub struct Problems(pub Vec<String>);

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Invalid properties: {}", self.0.join("; "))
    }
}

impl From<String> for Problems {
    fn from(problem: String) -> Self {
        Self(vec![problem])
    }
}

/// From a template, the plan leaves out what only CloudFormation can resolve.
pub fn read(properties: Value, source: Source) -> Result<Plan, Problems> {
    if text::is_too_deep(&properties) {
        return Err(text::too_deep().into());
    }
    let mut reader = Reader { source, problems: Vec::new() };
    let properties = if properties.is_null() { Value::Object(Map::new()) } else { properties };
    let mut plan = Plan::default();
    if let Some(mut fields) = reader.tidy(properties, schema::properties(), "") {
        let read = reader.deserialize(&mut fields, |value| serde_path_to_error::deserialize(value));
        plan.properties = read.unwrap_or_default();
        let lists =
            [("Checks", &plan.properties.checks), ("DeleteChecks", &plan.properties.delete_checks)];
        let listed = lists.map(|(key, list)| match list {
            Some(list) => list.iter().filter(|check| !check.is_null()).count(),
            None => usize::from(fields.was_given(key)),
        });
        plan.checks = reader.checks("Checks", plan.properties.checks.take());
        plan.delete_checks = reader.checks("DeleteChecks", plan.properties.delete_checks.take());
        plan.unresolved =
            listed.iter().sum::<usize>() - plan.checks.len() - plan.delete_checks.len();
        reader.check_together(&plan, &fields);
    }
    if reader.problems.is_empty() { Ok(plan) } else { Err(Problems(reader.problems)) }
}

/// The plan for a Delete, with `DeleteChecks` as its checks. Properties of any age come back then,
/// so nothing else about them may stand in the way. `None` if there is nothing to wait for.
pub fn read_for_delete(properties: Value) -> Option<Result<Plan, Problems>> {
    const KEPT: [&str; 8] = [
        "clustername",
        "region",
        "assumerolearn",
        "externalid",
        "timeout",
        "stablefor",
        "requireproof",
        "servicetimeout",
    ];
    let Value::Object(mut fields) = properties else { return None };
    let key = fields.keys().find(|key| fold(key) == "deletechecks")?.clone();
    let checks = fields.remove(&key).filter(|checks| !fields::is_absent(checks))?;
    fields.retain(|key, _| KEPT.contains(&fold(key).as_str()));
    fields.insert("Checks".to_owned(), checks);
    Some(read(Value::Object(fields), Source::CloudFormation))
}

impl Reader {
    fn checks(&mut self, key: &str, listed: Option<Vec<Value>>) -> Vec<Box<dyn Check>> {
        let listed = listed.unwrap_or_default();
        if listed.len() > MAX_CHECKS {
            self.problem(key, format!("{} checks is over the limit of {MAX_CHECKS}", listed.len()));
            return Vec::new();
        }
        let present = listed.into_iter().enumerate().filter(|(_, check)| !check.is_null());
        present.filter_map(|(index, check)| self.check(check, &format!("{key}[{index}]"))).collect()
    }

    fn check(&mut self, mut value: Value, path: &str) -> Option<Box<dyn Check>> {
        if self.is_unresolved(&value) {
            return None;
        }
        let Some(written) = value.as_object_mut() else {
            self.problem(
                path,
                "expected a check, such as {Type: Operator, Namespace: cert-manager}",
            );
            return None;
        };
        let names = KINDS.iter().map(|kind| kind.name);
        let key =
            written.iter().find(|(key, name)| fold(key) == "type" && !fields::is_absent(name));
        let Some(name) = key.map(|(key, _)| key.clone()).and_then(|key| written.remove(&key))
        else {
            self.problem(
                path,
                format!("Type is missing; it is one of {}", names.collect::<Vec<_>>().join(", ")),
            );
            return None;
        };
        let position = self.choose(&name, &names.collect::<Vec<_>>(), &format!("{path}.Type"))?;

        let mut fields = self.tidy(value, schema::of_kind(position), path)?;
        let check = self.deserialize(&mut fields, KINDS[position].read)?;
        if fields.is_whole() {
            check.problems().into_iter().for_each(|problem| self.problem(path, problem));
        }
        Some(check)
    }

    fn check_together(&mut self, plan: &Plan, fields: &Fields) {
        let properties = &plan.properties;
        let timeout = properties.timeout();
        if !fields.was_given("Checks") {
            self.problem("Checks", format!("missing; give from 1 to {MAX_CHECKS} checks"));
        }
        if !(MIN_TIMEOUT..=MAX_TIMEOUT).contains(&timeout) {
            let (given, least, most) = (Span(timeout), Span(MIN_TIMEOUT), Span(MAX_TIMEOUT));
            self.problem("Timeout", format!("{given} is outside the limits of {least} and {most}"));
        }
        let is_timeout_known = properties.timeout.is_some() || !fields.was_given("Timeout");
        if let Some(hold) =
            properties.stable_for.filter(|hold| is_timeout_known && hold.0 >= timeout)
        {
            self.problem(
                "StableFor",
                format!("{hold} must be below Timeout, which is {}", Span(timeout)),
            );
        }
        if let (Some(named), Some(given)) = (properties.region(), properties.region.as_deref())
            && named != given
        {
            self.problem("Region", format!("{given} contradicts ClusterName, which is in {named}"));
        }
        if fields.was_given("ExternalId") && !fields.was_given("AssumeRoleArn") {
            self.problem("ExternalId", "it needs AssumeRoleArn");
        }
        if !fields.was_given("ClusterName") {
            if self.source != Source::Cli {
                self.problem("ClusterName", "missing; give the cluster's name or ARN");
            } else if let Some(check) = plan.checks.iter().find(|check| check.needs_eks()) {
                self.problem("ClusterName", format!("missing; {} has to ask EKS", check.label()));
            } else if fields.was_given("AssumeRoleArn") {
                self.problem(
                    "AssumeRoleArn",
                    "it needs ClusterName; a kubeconfig brings its own credentials",
                );
            }
        }
    }
}
