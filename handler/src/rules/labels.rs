//! Label selectors, and the labels and annotations that say who owns an object.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

pub type Labels = BTreeMap<String, String>;

const INSTANCE: &str = "app.kubernetes.io/instance";

/// The part of an object's metadata that the gate uses. Lists of these stay small.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: Option<String>,
    pub resource_version: String,
    pub deletion_timestamp: Option<String>,
    pub labels: Labels,
    annotations: Annotations,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Annotations {
    #[serde(rename = "meta.helm.sh/release-name")]
    release: Option<String>,
    #[serde(rename = "meta.helm.sh/release-namespace")]
    release_namespace: Option<String>,
}

/// An object read for its metadata alone.
#[derive(Clone, Debug, Deserialize)]
pub struct Stub {
    pub metadata: Metadata,
}

impl Metadata {
    pub fn release(&self) -> Option<&str> {
        self.annotations.release.as_ref().or(self.labels.get(INSTANCE)).map(String::as_str)
    }

    /// Where Helm keeps the release, which need not be where its objects are.
    pub fn release_namespace(&self) -> Option<&str> {
        self.annotations.release_namespace.as_deref()
    }
}

pub fn metadata_of(object: &Value) -> Metadata {
    Metadata::deserialize(&object["metadata"]).unwrap_or_default()
}

pub fn from_json(labels: &Value) -> Labels {
    Labels::deserialize(labels).unwrap_or_default()
}

pub fn of(object: &Value) -> Labels {
    from_json(&object["metadata"]["labels"])
}

pub fn selects(selector: &LabelSelector, labels: &Labels) -> bool {
    Selector::try_from(selector.clone()).is_ok_and(|selector| selector.matches(labels))
}

/// A Service's selector, which unlike the others selects nothing when it is empty.
pub fn service_selects(selector: &Labels, labels: &Labels) -> bool {
    !selector.is_empty() && selector.iter().all(|(key, value)| labels.get(key) == Some(value))
}

pub fn as_query(labels: &Labels) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

/// The fewest labels that all of `selectors` select, if there are any.
pub fn satisfying(selectors: &[&LabelSelector]) -> Option<Labels> {
    let mut labels: Labels =
        selectors.iter().flat_map(|s| s.match_labels.clone().unwrap_or_default()).collect();
    let terms: Vec<_> =
        selectors.iter().flat_map(|s| s.match_expressions.iter().flatten()).collect();
    for wanted in terms.iter().filter(|term| matches!(term.operator.as_str(), "In" | "Exists")) {
        let on_this_key = LabelSelector {
            match_expressions: Some(
                terms.iter().filter(|t| t.key == wanted.key).map(|&t| t.clone()).collect(),
            ),
            match_labels: None,
        };
        let listed = terms.iter().flat_map(|term| term.values.iter().flatten()).map(String::as_str);
        let value = ["true", "eks-gate"].into_iter().chain(listed).find(|&value| {
            selects(&on_this_key, &Labels::from([(wanted.key.clone(), value.to_owned())]))
        })?;
        labels.entry(wanted.key.clone()).or_insert_with(|| value.to_owned());
    }
    selectors.iter().all(|selector| selects(selector, &labels)).then_some(labels)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::yaml;

    #[test]
    fn labels_are_found_for_any_selector_that_can_match() {
        let selector = yaml(
            "{matchLabels: {a: b}, matchExpressions: [
               {key: in, operator: In, values: [p, q]}, {key: in, operator: NotIn, values: [p]},
               {key: some, operator: Exists}, {key: some, operator: NotIn, values: ['true']},
               {key: none, operator: DoesNotExist}]}",
        );
        assert_eq!(satisfying(&[&selector]), Some(yaml("{a: b, in: q, some: eks-gate}")));
    }

    #[test]
    fn a_contradiction_has_no_labels() {
        let selector =
            yaml("{matchLabels: {a: b}, matchExpressions: [{key: a, operator: DoesNotExist}]}");
        assert_eq!(satisfying(&[&selector]), None);
    }

    #[test]
    fn helms_annotation_outranks_the_instance_label() {
        let object: Value = yaml(&format!(
            "metadata: {{annotations: {{meta.helm.sh/release-name: helm}}, labels: {{{INSTANCE}: label}}}}"
        ));
        assert_eq!(metadata_of(&object).release(), Some("helm"));
    }
}
