//! What a JSONPath or a CEL expression finds in an object.

use serde_json::Value;

use model::input::cel::Expression;
use model::input::jsonpath::JsonPath;
use model::input::quote;
use model::rules::conditions;
use model::{Cause, Finding};

/// Far more than a reply holds, since the CLI and Terraform take values that CloudFormation cannot.
const MAX_OUTPUT_BYTES: usize = 64 << 10;

/// Fails with `StatusStale` where it is true only by a condition about an earlier generation.
pub fn is_true_now(expression: &Expression, object: &Value) -> Result<bool, Finding> {
    if !expression.is_true_of(object)? {
        return Ok(false);
    }
    match conditions::with_stale_ones_unknown(object) {
        Some(current) if expression.is_true_of(&current) != Ok(true) => {
            let seen = format!("{expression} rests on a condition about an earlier generation");
            Err(Finding::new(Cause::StatusStale, seen))
        }
        _ => Ok(true),
    }
}

/// The text that `kubectl get -o jsonpath` would print.
pub fn printed(path: &JsonPath, object: &Value) -> Result<String, Finding> {
    let (found, mut parts, mut bytes) = (select(path, object)?, Vec::new(), 0);
    is_current(path, object, &found)?;
    for value in found.into_iter().filter(|value| !value.is_null()) {
        let part = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        bytes += part.len() + 1;
        if bytes > MAX_OUTPUT_BYTES {
            let seen = format!("{path} finds more than the limit of {MAX_OUTPUT_BYTES} bytes");
            return Err(conditions::unmet(seen).with_fix("Make the path narrower"));
        }
        parts.push(part);
    }
    match parts.iter().all(String::is_empty) {
        true => Err(conditions::unmet(format!("{path} finds nothing"))),
        false => Ok(parts.join(" ")),
    }
}

fn select<'a>(path: &JsonPath, object: &'a Value) -> Result<Vec<&'a Value>, Finding> {
    path.select(object).map_err(|limit| {
        conditions::unmet(format!("{path} {limit}")).with_fix("Make JsonPath narrower")
    })
}

fn is_current(path: &JsonPath, object: &Value, found: &[&Value]) -> Result<(), Finding> {
    let stale = conditions::stale_report_with(object, found);
    stale.map_or(Ok(()), |it| conditions::is_current(object, it, &format!("what {path} finds")))
}

pub fn has_value(path: &JsonPath, object: &Value, wanted: Option<&str>) -> Result<(), Finding> {
    let wanted_json = wanted.and_then(|wanted| serde_json::from_str::<Value>(wanted).ok());
    let passes = |found: &Value| match (found, wanted) {
        (Value::Null, _) => false,
        (Value::String(text), Some(wanted)) => text == wanted,
        (Value::Number(number), Some(wanted)) => wanted.parse().ok() == number.as_f64(),
        (Value::Bool(flag), Some(wanted)) => wanted.eq_ignore_ascii_case(&flag.to_string()),
        (_, Some(_)) => wanted_json.as_ref() == Some(found),
        // A condition's status is the text "False", which is no more ready than `false` is.
        (Value::String(text), None) => !text.is_empty() && !text.eq_ignore_ascii_case("false"),
        (Value::Array(items), None) => !items.is_empty(),
        (Value::Object(fields), None) => !fields.is_empty(),
        (scalar, None) => *scalar != false,
    };
    let found = select(path, object)?;
    let seen = match found.iter().find(|found| !passes(found)) {
        None if found.is_empty() => "finds nothing".to_owned(),
        None => return is_current(path, object, &found),
        Some(found) => format!(
            "is {}",
            quote(&found.as_str().map_or_else(|| found.to_string(), str::to_owned))
        ),
    };
    let wanted = wanted.map_or(String::new(), |wanted| format!(", not {}", quote(wanted)));
    Err(Finding::new(Cause::ConditionUnmet, format!("{path} {seen}{wanted}")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_a_path_must_find() {
        let path: JsonPath = ".found[*]".parse().unwrap();
        for (found, wanted, passes) in [
            (json!(["x", 0, true]), None, true),
            (json!([]), None, false),
            (json!([false]), None, false),
            (json!(["False"]), None, false),
            (json!([""]), None, false),
            (json!([[]]), None, false),
            (json!([""]), Some(""), true),
            (json!([]), Some(""), false),
            (json!([3, 3.0]), Some("3"), true),
            (json!([3, 4]), Some("3"), false),
            (json!([false]), Some("False"), true),
            (json!(["true"]), Some("True"), false),
        ] {
            assert_eq!(
                has_value(&path, &json!({"found": found}), wanted).is_ok(),
                passes,
                "{found} {wanted:?}"
            );
        }
    }

    #[test]
    fn an_output_is_what_kubectl_prints() {
        let object = json!({"a": ["x y", 3, true], "b": {"c": [1]}, "empty": "", "none": null});
        let text = |path: &str| printed(&path.parse().unwrap(), &object).ok();
        assert_eq!(text("{.a[0]}").unwrap(), "x y");
        assert_eq!(text("{.a[*]}").unwrap(), "x y 3 true");
        assert_eq!(text("{.b}").unwrap(), r#"{"c":[1]}"#);
        assert_eq!([".empty", ".none", ".missing"].map(text), [None, None, None]);
    }
}
