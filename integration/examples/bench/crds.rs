//! CRDs of realistic sizes.

use serde_json::{Map, Value, json};

/// Of every 50 CRDs, how many have how many kB. Most real ones are small, and a few are huge.
const SIZES: [(usize, usize); 6] = [(15, 4), (15, 12), (12, 32), (5, 100), (1, 270), (2, 550)];
const FIELDS_IN_A_GROUP: usize = 5;
const DESCRIPTION: &str = "Names the source that the controller reads when it reconciles this object. \
    When it is left out, the controller falls back on its own default.";

/// A CRD that no check is about.
pub fn bystander(index: usize) -> Value {
    let group = format!("vendor{}.example.com", index / 10);
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema(index)}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("thing{index}s.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "versions": [version],
            "names": {"kind": format!("Thing{index}"), "plural": format!("thing{index}s")},
        },
    })
}

/// A Widget's schema, grown to its share of [`SIZES`] with optional fields that have descriptions.
pub fn schema(index: usize) -> Value {
    let sizes = SIZES.iter().flat_map(|&(count, size)| std::iter::repeat_n(size, count));
    let bytes = 1000 * sizes.cycle().nth(index).unwrap_or_default();

    let field = json!({"type": "string", "description": DESCRIPTION});
    let group = json!({"type": "object", "description": DESCRIPTION, "properties": numbered("field", FIELDS_IN_A_GROUP, &field)});
    let mut properties = numbered("group", bytes.div_ceil(group.to_string().len()), &group);
    properties.insert("size".into(), json!({"type": "integer", "minimum": 1}));
    let spec = json!({"type": "object", "required": ["size"], "properties": properties});
    json!({"type": "object", "required": ["spec"], "properties": {"spec": spec}})
}

fn numbered(name: &str, count: usize, schema: &Value) -> Map<String, Value> {
    (0..count).map(|index| (format!("{name}{index}"), schema.clone())).collect()
}
