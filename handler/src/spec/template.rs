//! Finds the gates in a CloudFormation template.

use serde_json::{Map, Value};

const RESOURCE_TYPE: &str = "Custom::EksGate";

/// Each gate's logical id and properties, or `None` if the document is not a template.
pub fn gates(document: &Value) -> Option<Vec<(&str, &Value)>> {
    document.get("Resources")?.as_object().map(in_resources)
}

fn in_resources(resources: &Map<String, Value>) -> Vec<(&str, &Value)> {
    let gates = resources.iter().flat_map(|(id, resource)| {
        if resource["Type"] == RESOURCE_TYPE {
            vec![(id.as_str(), &resource["Properties"])]
        } else if id.starts_with("Fn::ForEach::") {
            resource[2].as_object().map(in_resources).unwrap_or_default()
        } else {
            Vec::new()
        }
    });
    gates.collect()
}
