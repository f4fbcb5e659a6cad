//! The gates in a CloudFormation template, and the values that only CloudFormation knows.

use serde_json::{Map, Value};

use model::input::fold;
use model::rules::grants::UNKNOWN_NAME;
use model::rules::text;

/// Access depends on these at most as a name, so a rule for every name can cover them.
const NAMES: [&str; 8] = [
    "namespace",
    "name",
    "release",
    "service",
    "serviceaccount",
    "configuration",
    "selector",
    "tokensecret",
];
const RESOURCE_TYPE: &str = "Custom::EksGate";

/// Each gate's logical id and properties, or `None` if the document is not a template.
pub fn gates(document: &Value) -> Option<Vec<(&str, &Value)>> {
    document.get("Resources")?.as_object().map(in_resources)
}

fn in_resources(resources: &Map<String, Value>) -> Vec<(&str, &Value)> {
    let gates = resources.iter().flat_map(|(id, resource)| {
        if text(&resource["Type"]).eq_ignore_ascii_case(RESOURCE_TYPE) {
            vec![(id.as_str(), &resource["Properties"])]
        } else if id.starts_with("Fn::ForEach::") {
            resource[2].as_object().map(in_resources).unwrap_or_default()
        } else {
            Vec::new()
        }
    });
    gates.collect()
}

pub(super) fn is_unresolved(value: &Value) -> bool {
    let is_function = |fields: &Map<String, Value>| {
        fields.len() == 1 && fields.keys().all(|key| key == "Ref" || key.starts_with("Fn::"))
    };
    value.as_object().is_some_and(is_function) || text(value).contains("{{resolve:")
}

/// Puts `UNKNOWN_NAME` in place of each unresolved name in a gate's checks.
pub fn stand_in_for_names(properties: &mut Value) {
    let lists = properties.as_object_mut().into_iter().flatten();
    let lists = lists.filter(|(key, _)| fold(key).ends_with("checks"));
    let checks = lists.filter_map(|(_, list)| list.as_array_mut()).flatten();
    for check in checks.filter_map(Value::as_object_mut) {
        // A CRD's name is a resource.
        if check.iter().any(|(key, value)| fold(key) == "type" && fold(text(value)) == "crd") {
            continue;
        }
        for (key, value) in check {
            if NAMES.contains(&fold(key).as_str()) && is_unresolved(value) {
                *value = UNKNOWN_NAME.into();
            }
        }
    }
}
