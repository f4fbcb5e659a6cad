//! Objects that fit a CRD's schema, from the smallest to ones that may also please its CEL rules.

use serde_json::{Map, Value, json};

use super::scalar::{self, bound};
use model::rules::{items, text};

const MAX_VALUES: usize = 5_000;
const MAX_DEPTH: usize = 32;
const RULES: &str = "x-kubernetes-validations";

/// Which optional fields to fill in.
#[derive(Clone, Copy, PartialEq)]
enum Optional {
    None,
    /// `spec` alone: it is seldom required, and webhooks seldom expect to go without.
    Spec,
    /// Wherever CEL rules mention optional fields, the one at this position.
    Mentioned(usize),
    AllMentioned,
    /// Every field down to the children of `spec`.
    All,
}

struct Builder {
    optional: Optional,
    /// Picks among enum values, `oneOf` branches and the like. 0 is the most ordinary choice.
    choice: usize,
    values_left: usize,
}

/// Objects to try in turn, without their type. The fullest come last.
pub fn objects(schema: &Value) -> Vec<Value> {
    let plans = [(Optional::Spec, 0), (Optional::None, 0), (Optional::AllMentioned, 0)]
        .into_iter()
        .chain((0..6).map(|position| (Optional::Mentioned(position), 0)))
        .chain((1..6).flat_map(|choice| {
            [Optional::Spec, Optional::Mentioned(0), Optional::AllMentioned].map(|o| (o, choice))
        }))
        .chain([(Optional::All, 0), (Optional::All, 1)]);

    let mut objects = Vec::new();
    for (optional, choice) in plans {
        let mut builder = Builder { optional, choice, values_left: MAX_VALUES };
        let mut fields = builder.object(&builder.merged(schema), 0, 0);
        fields.insert(
            "metadata".into(),
            required_name(schema).map_or(json!({}), |name| json!({"name": name})),
        );
        let object = Value::Object(fields);
        if !objects.contains(&object) {
            objects.push(object);
        }
    }
    objects
}

/// Singletons insist on a name, by a pattern or by a rule like `self.metadata.name == 'default'`.
fn required_name(schema: &Value) -> Option<Value> {
    let name = &schema["properties"]["metadata"]["properties"]["name"];
    if !name["pattern"].is_null() || !name["enum"].is_null() {
        return Some(scalar::value(name, 0));
    }
    items(&schema[RULES]).iter().find_map(|rule| {
        let (_, rest) = text(&rule["rule"]).split_once("self.metadata.name")?;
        let literal =
            rest.trim_start().strip_prefix("==")?.trim_start().strip_prefix(['\'', '"'])?;
        literal.split(['\'', '"']).next().map(Value::from)
    })
}

impl Builder {
    /// `nth` is the position in the nearest list, whose items may have to differ.
    fn value(&mut self, schema: &Value, depth: usize, nth: usize) -> Value {
        self.values_left = self.values_left.saturating_sub(1);
        if self.values_left == 0 || depth > MAX_DEPTH {
            return Value::Null;
        }
        // The API server has already checked a default against the schema and its rules.
        if self.choice + nth == 0 && !schema["default"].is_null() && !schema["default"].is_object()
        {
            return schema["default"].clone();
        }
        let schema = self.merged(schema);
        match text(&schema["type"]) {
            _ if !schema["enum"].is_null() => scalar::value(&schema, self.choice + nth),
            "array" => self.array(&schema, depth),
            "object" => Value::Object(self.object(&schema, depth, nth)),
            "" if schema["x-kubernetes-int-or-string"] != true => json!({}),
            _ => scalar::value(&schema, self.choice + nth),
        }
    }

    fn array(&mut self, schema: &Value, depth: usize) -> Value {
        let wants_one = self.optional != Optional::None && self.optional != Optional::Spec;
        let length = bound(&schema["minItems"]).unwrap_or(0).max(usize::from(wants_one));
        let length = length.min(bound(&schema["maxItems"]).unwrap_or(MAX_VALUES));
        let mut item = schema["items"].clone();
        if item.is_object() {
            merge(&mut item, &json!({"required": items(&schema["x-kubernetes-list-map-keys"])}));
        }
        (0..length.min(MAX_VALUES)).map(|nth| self.value(&item, depth + 1, nth)).collect()
    }

    fn object(&mut self, schema: &Value, depth: usize, nth: usize) -> Map<String, Value> {
        let properties = schema["properties"].as_object().cloned().unwrap_or_default();
        let mut chosen: Vec<&str> = items(&schema["required"]).iter().map(text).collect();
        let is_free = |name: &str| {
            !items(&schema["not"]["required"]).iter().any(|barred| barred == name)
                && (depth > 0 || !["apiVersion", "kind", "metadata", "status"].contains(&name))
        };
        let mut optional: Vec<&str> = properties.keys().map(String::as_str).collect();
        optional.retain(|name| is_free(name) && !chosen.contains(name));

        let room = bound(&schema["maxProperties"]).unwrap_or(usize::MAX);
        let wanted = self.wanted(schema, &optional, depth);
        chosen.extend(wanted.into_iter().take(room.saturating_sub(chosen.len())));

        // The server fills in defaults before it counts.
        let defaulted = |name: &&str| !properties[*name]["default"].is_null();
        optional.retain(|name| !chosen.contains(name));
        let present = chosen.len() + optional.iter().copied().filter(defaulted).count();
        let mut lacking = bound(&schema["minProperties"]).unwrap_or(0).saturating_sub(present);
        optional.retain(|name| !defaulted(name));
        optional.sort_by_key(|name| effort(&properties[*name]));
        let turn = self.choice.checked_rem(optional.len()).unwrap_or(0);
        optional.rotate_left(turn);
        optional.truncate(lacking);
        lacking -= optional.len();
        chosen.extend(optional);

        let unnamed = Some(&schema["additionalProperties"]).filter(|other| other.is_object());
        let unnamed = unnamed.cloned().unwrap_or_else(|| json!({"type": "string"}));
        let extra = (0..lacking.min(MAX_VALUES)).map(|index| format!("probe{index}"));
        let names = chosen.into_iter().map(str::to_owned).chain(extra);
        let mut fields: Map<String, Value> = names
            .map(|name| {
                let value = self.value(properties.get(&name).unwrap_or(&unnamed), depth + 1, nth);
                (name, value)
            })
            .collect();
        if schema["x-kubernetes-embedded-resource"] == true && depth > 0 {
            fields.insert("apiVersion".into(), "v1".into());
            fields.insert("kind".into(), "ConfigMap".into());
            fields.insert("metadata".into(), json!({"name": "probe"}));
        }
        fields
    }

    fn wanted<'a>(&self, schema: &Value, optional: &[&'a str], depth: usize) -> Vec<&'a str> {
        let rules: Vec<&str> =
            items(&schema[RULES]).iter().map(|rule| text(&rule["rule"])).collect();
        let is_mentioned = |name: &&str| {
            rules
                .iter()
                .any(|rule| rule.split(|c: char| !c.is_alphanumeric()).any(|word| word == *name))
        };
        let mentioned: Vec<&str> = optional.iter().copied().filter(is_mentioned).collect();
        let mut wanted = match self.optional {
            Optional::None => return Vec::new(),
            Optional::All if depth <= 1 => return optional.to_vec(),
            Optional::Spec => Vec::new(),
            Optional::Mentioned(position) => {
                mentioned.iter().copied().cycle().skip(position).take(1).collect()
            }
            Optional::AllMentioned | Optional::All => mentioned,
        };
        if depth == 0 && optional.contains(&"spec") && !wanted.contains(&"spec") {
            wanted.push("spec");
        }
        wanted
    }

    /// The schema with its `allOf`, and one branch of its `oneOf` and `anyOf`, folded in.
    fn merged(&self, schema: &Value) -> Value {
        let mut merged = if schema.is_object() { schema.clone() } else { json!({}) };
        for branch in items(&schema["allOf"]) {
            merge(&mut merged, &self.merged(branch));
        }
        for keyword in ["anyOf", "oneOf"] {
            let branches = items(&schema[keyword]);
            // A branch that only says "none of the others" fits the smallest object, so it goes first.
            let first = branches.iter().position(|branch| !branch["not"]["anyOf"].is_null());
            let Some(taken) = branches.iter().cycle().nth(first.unwrap_or(0) + self.choice) else {
                continue;
            };
            merge(&mut merged, &self.merged(taken));
            if keyword == "oneOf" {
                let others = branches.iter().flat_map(|branch| items(&branch["required"]));
                merge(&mut merged, &json!({"not": {"required": others.collect::<Vec<_>>()}}));
            }
        }
        merged
    }
}

fn merge(into: &mut Value, from: &Value) {
    let (Some(into), Some(from)) = (into.as_object_mut(), from.as_object()) else { return };
    for (key, added) in from {
        let present = into.entry(key).or_insert(Value::Null);
        let is_tighter = |tighter: fn(&f64, &f64) -> bool| {
            added
                .as_f64()
                .zip(present.as_f64())
                .is_none_or(|(added, present)| tighter(&added, &present))
        };
        match (key.as_str(), added) {
            ("required", Value::Array(names)) => {
                let new = names.iter().filter(|name| !items(present).contains(name));
                *present = items(present).iter().chain(new).cloned().collect();
            }
            (_, Value::Object(_)) if present.is_object() => merge(present, added),
            (key, _) if key.starts_with("min") && !is_tighter(f64::gt) => {}
            (key, _) if key.starts_with("max") && !is_tighter(f64::lt) => {}
            _ => *present = added.clone(),
        }
    }
}

/// How much could go wrong in filling this field in.
fn effort(schema: &Value) -> usize {
    let required =
        items(&schema["required"]).iter().map(|name| 1 + effort(&schema["properties"][text(name)]));
    let constraints =
        [RULES, "pattern", "oneOf", "minProperties"].iter().filter(|key| !schema[key].is_null());
    required.sum::<usize>() + 10 * constraints.count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use simulation::yaml;

    fn specs(spec: &str) -> Vec<Value> {
        let schema =
            yaml(&format!("{{type: object, required: [spec], properties: {{spec: {spec}}}}}"));
        objects(&schema).into_iter().map(|mut object| object["spec"].take()).collect()
    }

    #[test]
    fn the_first_object_is_the_smallest_that_fits() {
        for (schema, expected) in [
            ("{type: object, properties: {a: {type: string}}}", "{}"),
            (
                "{type: object, required: [a], properties: {a: {type: string, enum: [p, q]}}}",
                "{a: p}",
            ),
            (
                "{type: object, required: [a], properties: {a: {type: integer, default: 7}}}",
                "{a: 7}",
            ),
            (
                "{type: object, minProperties: 1, additionalProperties: {type: boolean}}",
                "{probe0: false}",
            ),
            (
                "{type: object, minProperties: 1, properties: {hard: {type: object, required: [x]}, soft: {type: object}}}",
                "{soft: {}}",
            ),
            (
                "{type: object, oneOf: [{required: [a]}, {required: [b]}], properties: {a: {type: boolean}, b: {type: boolean}}}",
                "{a: false}",
            ),
            (
                "{type: array, minItems: 2, x-kubernetes-list-type: set, items: {type: integer}}",
                "[1, 2]",
            ),
            ("{x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}", "1"),
            ("{type: integer, minimum: 5, allOf: [{minimum: 3}]}", "5"),
        ] {
            assert_eq!(specs(schema)[0], yaml::<Value>(expected), "{schema}");
        }
    }

    #[test]
    fn later_objects_add_the_fields_that_rules_mention() {
        let specs = specs(
            "{type: object, x-kubernetes-validations: [{rule: 'has(self.a) != has(self.b)'}],
              properties: {a: {type: boolean}, b: {type: boolean}, c: {type: boolean}}}",
        );
        assert_eq!(
            specs[..4],
            yaml::<Vec<Value>>("[{}, {a: false, b: false}, {a: false}, {b: false}]")
        );
    }

    #[test]
    fn a_singleton_gets_its_name() {
        let schema = yaml(
            "{type: object, x-kubernetes-validations: [{rule: \"self.metadata.name == 'cluster'\"}]}",
        );
        assert_eq!(objects(&schema)[0]["metadata"]["name"], "cluster");
    }

    #[test]
    fn a_monstrous_schema_gives_a_bounded_object() {
        let list = |item: &str| format!("{{type: array, minItems: 999999999, items: {item}}}");
        let object = specs(&list(&list(&list("{type: boolean}"))));
        assert!(object[0].to_string().len() < 200_000);
    }
}
