//! JSONPath in kubectl's dialect, translated to RFC 9535.

use std::fmt;
use std::str::FromStr;

use jsonpath_rust::parser::model::JpQuery;
use jsonpath_rust::parser::parse_json_path;
use jsonpath_rust::query::js_path_process;
use serde_json::Value;

use super::{quote, written_as_text};

const MAX_LEN: usize = 1024;
/// The parser backtracks, so its time grows exponentially with brackets inside brackets.
const MAX_NESTING: usize = 4;

pub struct JsonPath {
    written: String,
    query: JpQuery,
}

written_as_text!(JsonPath, {"type": "string", "maxLength": MAX_LEN});

impl JsonPath {
    pub fn select<'a>(&self, object: &'a Value) -> Vec<&'a Value> {
        let found = js_path_process(&self.query, object).unwrap_or_default();
        found.into_iter().map(|found| found.val()).collect()
    }
}

impl FromStr for JsonPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_LEN {
            return Err(format!("it is longer than the limit of {MAX_LEN} characters"));
        }
        let query = translate(text).and_then(|standard| parse_json_path(&standard).ok());
        let query = query.ok_or_else(|| {
            let example = r#"{.status.conditions[?(@.type=="Ready")].status}"#;
            format!("{} is not one JSONPath expression, such as {example}", quote(text))
        })?;
        Ok(Self { written: text.trim().to_owned(), query })
    }
}

impl fmt::Display for JsonPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

/// Turns each `.name` into `['name']`, since kubectl's names may hold `-`, `/` and `\.`.
fn translate(kubectl: &str) -> Option<String> {
    let path = unwrap(unwrap(kubectl, '\'', '\''), '{', '}');
    let path = path.strip_prefix('$').unwrap_or(path);
    let path = if path.starts_with(['.', '[']) { path.to_owned() } else { format!(".{path}") };

    let mut standard = String::from("$");
    let mut chars = path.chars().peekable();
    let mut nesting = 0_usize;
    while let Some(next) = chars.next() {
        match next {
            '\'' | '"' => {
                let mut literal = String::new();
                loop {
                    match chars.next()? {
                        '\\' => literal.push(chars.next()?),
                        end if end == next => break,
                        other => literal.push(other),
                    }
                }
                standard.push_str(&quoted(&literal));
            }
            '.' if standard.ends_with(|c: char| c.is_ascii_digit()) => standard.push('.'),
            '.' => {
                if chars.next_if_eq(&'.').is_some() {
                    standard.push_str("..");
                }
                let mut name = String::new();
                while let Some(c) = chars.next_if(|c| !" .[](){}=!<>,&|".contains(*c)) {
                    name.push(if c == '\\' { chars.next()? } else { c });
                }
                match name.as_str() {
                    "" if chars.peek() == Some(&'[') => {}
                    "" => return None,
                    "*" => standard.push_str("[*]"),
                    _ => standard.push_str(&format!("[{}]", quoted(&name))),
                }
            }
            '[' | '(' if nesting == MAX_NESTING => return None,
            '[' | '(' => {
                nesting += 1;
                standard.push(next);
            }
            ']' | ')' => {
                nesting = nesting.checked_sub(1)?;
                standard.push(next);
            }
            _ => standard.push(next),
        }
    }
    Some(standard)
}

fn unwrap(text: &str, open: char, close: char) -> &str {
    let text = text.trim();
    text.strip_prefix(open).and_then(|inner| inner.strip_suffix(close)).unwrap_or(text).trim()
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_as_kubectl_users_type_them() {
        let object = json!({
            "metadata": {"annotations": {"example.com/load-balancer": "nlb"}},
            "status": {"phase": "Bound", "v2": {"a": 1}, "conditions": [
                {"type": "Synced", "status": "False", "load": 0.5},
                {"type": "a.b/Ready", "status": "True", "load": 2},
            ]},
        });
        for (path, expected) in [
            ("{.status.phase}", json!(["Bound"])),
            ("'{ .status.phase }'", json!(["Bound"])),
            ("status.phase", json!(["Bound"])),
            ("$.status.v2.a", json!([1])),
            ("..phase", json!(["Bound"])),
            (r".metadata.annotations.example\.com/load-balancer", json!(["nlb"])),
            (r"{.metadata.annotations['example\.com/load-balancer']}", json!(["nlb"])),
            (r#"{.status.conditions[?(@.type=="a.b/Ready")].status}"#, json!(["True"])),
            (".status.conditions[?(@.type != 'Synced')].status", json!(["True"])),
            (".status.conditions[?(@.load<1.5)].type", json!(["Synced"])),
            (".status.conditions[*].status", json!(["False", "True"])),
            (".status.conditions[-1:].status", json!(["True"])),
            (".status.conditions.[0].type", json!(["Synced"])),
            (".status.missing[0].x", json!([])),
        ] {
            let parsed: JsonPath = path.parse().unwrap();
            assert_eq!(json!(parsed.select(&object)), expected, "{path}");
        }
    }

    #[test]
    fn templates_and_broken_paths_are_refused() {
        let nested = format!(".a{}", "[?(@.a".repeat(40));
        for path in ["{.a}{.b}", "{range .items[*]}{.a}{end}", ".a[", ".a['b", "{}", &nested] {
            assert!(path.parse::<JsonPath>().is_err(), "{path}");
        }
    }
}
