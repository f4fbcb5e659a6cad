//! Strings, numbers and booleans that fit a schema. Each `nth` gives another, where there is one.

use serde_json::{Value, json};

use super::pattern;
use model::rules::{items, text};

const MAX_LENGTH: usize = 4_096;

pub fn value(schema: &Value, nth: usize) -> Value {
    if let Some(listed) =
        items(&schema["enum"]).iter().filter(|listed| !listed.is_null()).cycle().nth(nth)
    {
        return listed.clone();
    }
    match text(&schema["type"]) {
        "boolean" => json!(nth % 2 == 1),
        "string" => string(schema, nth).into(),
        "number" => number(schema, nth, false),
        "" if schema["x-kubernetes-int-or-string"] != true => string(schema, nth).into(),
        _ => number(schema, nth, true),
    }
}

/// The fitting number that is nearest to 1, since 0 often means "unset" and is refused.
fn number(schema: &Value, nth: usize, is_integer: bool) -> Value {
    let low = schema["minimum"].as_f64().unwrap_or(f64::NEG_INFINITY);
    let high = schema["maximum"].as_f64().unwrap_or(f64::INFINITY);
    let fits = |candidate: &f64| {
        (if schema["exclusiveMinimum"] == true { *candidate > low } else { *candidate >= low })
            && (if schema["exclusiveMaximum"] == true {
                *candidate < high
            } else {
                *candidate <= high
            })
            && (!is_integer || candidate.fract() == 0.0)
    };
    let step = schema["multipleOf"].as_f64().filter(|step| *step > 0.0).unwrap_or(1.0);
    let start = (1.0_f64.max(low).min(high) / step).ceil();
    let offsets = (0..nth + 16).map(|up| up as f64).chain((1..nth + 16).map(|down| -(down as f64)));
    let candidates: Vec<f64> = offsets.map(|offset| (start + offset) * step).filter(fits).collect();
    let chosen = candidates.iter().cycle().nth(nth).copied().unwrap_or(f64::midpoint(low, high));
    if chosen.fract() == 0.0 { json!(chosen as i64) } else { json!(chosen) }
}

fn string(schema: &Value, nth: usize) -> String {
    let shortest = bound(&schema["minLength"]).unwrap_or(0).min(MAX_LENGTH);
    let longest = bound(&schema["maxLength"]).unwrap_or(MAX_LENGTH).max(shortest);
    let usual = formatted(text(&schema["format"]), nth).unwrap_or_else(|| {
        // The letter that differs comes first, so that cutting the word short keeps it.
        let first = char::from(b'a' + ((nth + 15) % 26) as u8);
        format!("{first}{:x<width$}", "robe", width = shortest.saturating_sub(1))
            .chars()
            .take(longest)
            .collect()
    });
    match schema["pattern"].as_str() {
        Some(wanted) => pattern::matching(wanted, &usual, shortest..=longest, nth).unwrap_or(usual),
        None => usual,
    }
}

fn formatted(format: &str, nth: usize) -> Option<String> {
    let n = nth % 9 + 1;
    let uuid = |version: u8| format!("00000000-0000-{version}000-8000-00000000000{n}");
    Some(match format.replace('-', "").as_str() {
        "datetime" => format!("2030-01-0{n}T00:00:00Z"),
        "date" => format!("2030-01-0{n}"),
        "duration" => format!("{n}h"),
        "uri" | "url" => format!("https://probe{n}.invalid/"),
        "email" => format!("probe{n}@eks-gate.invalid"),
        "hostname" => format!("probe{n}.invalid"),
        "ipv4" => format!("192.0.2.{n}"),
        "ipv6" => format!("2001:db8::{n}"),
        "cidr" => format!("192.0.2.{n}/32"),
        "mac" => format!("02:00:00:00:00:0{n}"),
        "uuid" | "uuid4" => uuid(4),
        "uuid3" => uuid(3),
        "uuid5" => uuid(5),
        "byte" => format!("cHJvYmU{n}"),
        "bsonobjectid" => format!("{n:024}"),
        "hexcolor" => format!("#00000{n}"),
        "rgbcolor" => format!("rgb(0,0,{n})"),
        "ssn" => format!("000-00-000{n}"),
        "isbn" | "isbn10" => "0000000000".into(),
        "isbn13" => "9780000000002".into(),
        "creditcard" => "4111111111111111".into(),
        _ => return None,
    })
}

pub(super) fn bound(value: &Value) -> Option<usize> {
    value.as_u64().and_then(|bound| bound.try_into().ok())
}

#[cfg(test)]
mod tests {
    use super::*;
    use simulation::yaml;

    #[test]
    fn bounds_are_kept() {
        for (schema, expected) in [
            ("type: integer", json!(1)),
            ("type: integer, minimum: 10, exclusiveMinimum: true", json!(11)),
            ("type: integer, maximum: -3, exclusiveMaximum: true", json!(-4)),
            ("type: integer, minimum: 11, multipleOf: 5", json!(15)),
            ("type: number, minimum: 0.25, maximum: 0.75", json!(0.5)),
            ("type: string, minLength: 7", json!("probexx")),
            ("type: string, maxLength: 2", json!("pr")),
            ("type: string, format: date-time", json!("2030-01-01T00:00:00Z")),
        ] {
            assert_eq!(value(&yaml(&format!("{{{schema}}}")), 0), expected, "{schema}");
        }
    }
}
