//! What the gate's two admission policies share.

use k8s_openapi::api::admissionregistration::v1::{
    MatchCondition, MatchResources, NamedRuleWithOperations, ValidatingAdmissionPolicy,
    ValidatingAdmissionPolicyBinding, ValidatingAdmissionPolicyBindingSpec,
    ValidatingAdmissionPolicySpec, Validation,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use serde_json::{Value, json};

pub const IS_DRY_RUN: &str = "has(request.dryRun) && request.dryRun";

/// Denies a request that it matches, unless `allows` holds.
pub struct Policy<'a> {
    pub name: &'a str,
    pub namespace: Option<&'a str>,
    /// A group, version, operation and resource.
    pub rule: [&'a str; 4],
    /// Each with its name.
    pub conditions: Vec<(&'a str, String)>,
    pub allows: String,
    pub message: String,
}

impl Policy<'_> {
    /// A ValidatingAdmissionPolicy and its binding.
    pub fn documents(self) -> [Value; 2] {
        let metadata = ObjectMeta { name: Some(self.name.into()), ..Default::default() };
        let [api_groups, api_versions, operations, resources] =
            self.rule.map(|it| Some(vec![it.into()]));
        let rule = NamedRuleWithOperations {
            api_groups,
            api_versions,
            operations,
            resources,
            ..Default::default()
        };
        let by_name = |name: &str| LabelSelector {
            match_labels: Some([("kubernetes.io/metadata.name".into(), name.into())].into()),
            match_expressions: None,
        };
        let condition =
            |(name, expression): (&str, String)| MatchCondition { name: name.into(), expression };
        let policy = ValidatingAdmissionPolicySpec {
            failure_policy: Some("Fail".into()),
            match_constraints: Some(MatchResources {
                namespace_selector: self.namespace.map(by_name),
                resource_rules: Some(vec![rule]),
                ..Default::default()
            }),
            match_conditions: Some(self.conditions.into_iter().map(condition).collect()),
            validations: Some(vec![Validation {
                expression: self.allows,
                reason: Some("Forbidden".into()),
                message: Some(self.message),
                message_expression: None,
            }]),
            ..Default::default()
        };
        let binding = ValidatingAdmissionPolicyBindingSpec {
            policy_name: Some(self.name.into()),
            validation_actions: Some(vec!["Deny".into()]),
            ..Default::default()
        };
        [
            json!(ValidatingAdmissionPolicy {
                metadata: metadata.clone(),
                spec: Some(policy),
                status: None
            }),
            json!(ValidatingAdmissionPolicyBinding { metadata, spec: Some(binding) }),
        ]
    }
}

/// Text as a CEL string, whose escapes are JSON's.
pub fn cel_string(text: &str) -> String {
    Value::from(text).to_string()
}
