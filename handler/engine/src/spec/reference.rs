//! docs/reference.md, written from the schema so that it cannot fall behind the code.

use serde_json::Value;

use checks::KINDS;
use model::rules::{items, text};

const INTRODUCTION: &str = "\
# Reference

<!-- Generated from the types in handler/ by `make docs`. -->

Every property and every check. [Checks](checks.md) says what each proves, and [Input](input.md) how they may be
spelled. Editors can use [the JSON Schema](eks-gate.schema.json), which `eks-gate schema` also prints.
";

pub fn page() -> String {
    let schema = super::schema::document();
    let kinds = KINDS.iter().map(|kind| section(kind.name, &schema["definitions"][kind.name]));
    let sections: String = [section("Properties", &schema)].into_iter().chain(kinds).collect();
    format!("{INTRODUCTION}{sections}")
}

fn section(title: &str, schema: &Value) -> String {
    let is_required =
        |name: &str| items(&schema["required"]).iter().any(|required| required == name);
    let mut fields: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
    fields.retain(|(name, _)| *name != "Type");
    fields.sort_by_key(|(name, _)| !is_required(name));
    let row = |(name, field): (&String, &Value)| {
        let required = if is_required(name) { "yes" } else { "" };
        format!("| `{name}` | {required} | {} |\n", text(&field["description"]))
    };
    let rows: String = fields.into_iter().map(row).collect();
    format!(
        "\n## {title}\n\n{}\n\n| Field | Required | Meaning |\n|---|---|---|\n{rows}",
        text(&schema["description"])
    )
}
