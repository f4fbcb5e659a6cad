//! The JSON Schema of a spec, which follows from the types of the properties and the checks.

use std::sync::{LazyLock, OnceLock};

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::properties::{MAX_CHECKS, Properties};
use checks::KINDS;
use model::rules::items;

fn generator() -> SchemaGenerator {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.into_generator()
}

pub(super) fn properties() -> &'static Value {
    static SCHEMA: LazyLock<Value> =
        LazyLock::new(|| generator().into_root_schema_for::<Properties>().to_value());
    &SCHEMA
}

/// The fields of the kind at this position in `KINDS`, without `Type`.
pub(super) fn of_kind(position: usize) -> &'static Value {
    static SCHEMAS: [OnceLock<Value>; KINDS.len()] = [const { OnceLock::new() }; KINDS.len()];
    SCHEMAS[position].get_or_init(|| (KINDS[position].schema)(generator()).to_value())
}

/// The whole schema, for editors. It describes the proper spelling; the gate accepts more.
pub fn document() -> Value {
    let mut document = for_editors(properties());
    document["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    document["title"] = "eks-gate".into();
    document["required"] = json!(["Checks"]);
    for (position, kind) in KINDS.iter().enumerate() {
        let mut schema = for_editors(of_kind(position));
        schema["properties"]["Type"] = json!({"const": kind.name});
        schema["required"] =
            [json!("Type")].iter().chain(items(&schema["required"])).cloned().collect();
        document["definitions"][kind.name] = schema;
    }
    let kinds: Vec<_> =
        KINDS.iter().map(|kind| json!({"$ref": format!("#/definitions/{}", kind.name)})).collect();
    for list in ["Checks", "DeleteChecks"] {
        document["properties"][list]["items"] = json!({"oneOf": kinds});
        document["properties"][list]["maxItems"] = MAX_CHECKS.into();
    }
    document["properties"]["Checks"]["type"] = "array".into();
    document["properties"]["Checks"]["minItems"] = 1.into();
    document
}

fn for_editors(schema: &Value) -> Value {
    fn tidy(schema: &mut Value) {
        let Some(keywords) = schema.as_object_mut() else { return };
        // Strict validators refuse a format that they do not know.
        keywords.retain(|keyword, _| keyword != "format" && keyword != "default");
        if let Some(Value::String(description)) = keywords.get_mut("description") {
            *description = description.replace('\n', " ");
        }
    }
    let mut schema = schema.clone();
    tidy(&mut schema);
    schema["additionalProperties"] = false.into();
    schema["properties"]
        .as_object_mut()
        .into_iter()
        .flat_map(|fields| fields.values_mut())
        .for_each(tidy);
    schema
}
