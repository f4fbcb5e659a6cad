//! JSON that reads well in a diff.

use serde_json::{Map, Value, json};

/// Without its nulls, and with a line for each rule.
pub fn layout(value: &Value, indent: &str) -> String {
    let inner = format!("{indent}  ");
    let (open, close, parts): (_, _, Vec<_>) = match value {
        Value::Array(items) => ('[', ']', items.iter().map(|item| layout(item, &inner)).collect()),
        Value::Object(fields) => ('{', '}', layout_fields(fields, &inner)),
        scalar => return scalar.to_string(),
    };
    match parts.join(", ") {
        line if line.len() <= 140 => format!("{open}{line}{close}"),
        _ => format!("{open}\n{inner}{}\n{indent}{close}", parts.join(&format!(",\n{inner}"))),
    }
}

fn layout_fields(fields: &Map<String, Value>, indent: &str) -> Vec<String> {
    let given = fields.iter().filter(|(_, value)| !value.is_null());
    given.map(|(key, value)| format!("{}: {}", json!(key), layout(value, indent))).collect()
}
