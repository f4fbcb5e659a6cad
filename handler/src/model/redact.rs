//! Makes other people's text safe to log: servers quote what they were sent.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

const MAX_DISPLAY_BYTES: usize = 900;
/// Shorter values are hidden only where they are quoted; elsewhere they are just words.
const MIN_BARE_LEN: usize = 4;

static CREDENTIALS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let shapes = [
        r"k8s-aws-v1\.[A-Za-z0-9_=-]+",
        r"eyJ[A-Za-z0-9_-]{8,}(\.[A-Za-z0-9_-]+)*",
        r"(?i-u:bearer) [A-Za-z0-9._~+/=-]{12,}",
        r"(?i-u:signature|credential|security-token|AWSAccessKeyId)(=|%3D)[A-Za-z0-9%._~+/=-]+",
        r"(?i-u:x-amz-security-token): ?[A-Za-z0-9%+/=]+",
        r"(AKIA|ASIA)[A-Z0-9]{12,}",
    ];
    Regex::new(&shapes.join("|")).ok()
});

/// One bounded line, with no control characters and nothing shaped like a credential.
pub fn for_display(text: &str) -> String {
    let line = text.split(|c: char| c.is_control() || c.is_whitespace());
    let line = line.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    match CREDENTIALS.as_ref() {
        Some(shapes) => truncate(&shapes.replace_all(&line, "<redacted>"), MAX_DISPLAY_BYTES),
        None => "<redacted>".to_owned(),
    }
}

/// At most `max_bytes` of `text`, ending in an ellipsis if it was cut.
pub fn truncate(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let end = text.floor_char_boundary(max_bytes.saturating_sub('…'.len_utf8()));
    format!("{}…", &text[..end])
}

/// Values that a message must not repeat, each with the name to show in its place.
#[derive(Clone, Debug, Default)]
pub struct Hidden(Vec<(String, String)>);

impl Hidden {
    pub fn add(&mut self, value: &str, name: &str) {
        // A server may quote the value whole, escaped, or one line of it.
        let escaped = Value::from(value).to_string();
        let forms = [value, &escaped[1..escaped.len() - 1]].into_iter().chain(value.lines());
        for form in forms.map(str::trim).filter(|form| !form.is_empty()) {
            if self.0.last().is_none_or(|(last, _)| last != form) {
                self.0.push((form.to_owned(), format!("<{name}>")));
            }
        }
    }

    /// Hides every string in `value` behind its path, which tells a reader nearly as much.
    pub fn add_strings(&mut self, value: &Value, path: &str) {
        match value {
            Value::String(text) => self.add(text, path),
            Value::Array(items) => items.iter().for_each(|item| self.add_strings(item, path)),
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.add_strings(field, &format!("{path}.{key}"));
                }
            }
            _ => {}
        }
    }

    pub fn hide_in(&self, message: &str) -> String {
        let present: Vec<_> = self.0.iter().filter(|(value, _)| message.contains(value)).collect();
        let (mut shown, mut rest) = (String::new(), message);
        while let Some(next) = rest.chars().next() {
            let quoted = |value: &str| {
                shown.ends_with(['"', '\'']) && rest[value.len()..].starts_with(['"', '\''])
            };
            let longest = present
                .iter()
                .filter(|(value, _)| rest.starts_with(value))
                .filter(|(value, _)| value.len() >= MIN_BARE_LEN || quoted(value))
                .max_by_key(|(value, _)| value.len());
            let (length, replacement) = match longest {
                Some((value, name)) => (value.len(), name.as_str()),
                None => (next.len_utf8(), &rest[..next.len_utf8()]),
            };
            shown.push_str(replacement);
            rest = &rest[length..];
        }
        shown
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn credentials_are_hidden() {
        for (text, shown) in [
            ("bad token k8s-aws-v1.aHR0cHM6Ly9z, sorry", "bad token <redacted>, sorry"),
            ("Authorization: Bearer abcdef.0123456789abcdef", "Authorization: <redacted>"),
            ("PUT /r?X-Amz-Signature=0f1e&a=b", "PUT /r?X-Amz-<redacted>&a=b"),
            ("x-amz-security-token:IQoJb3Jp+/=\nhost", "<redacted> host"),
            ("key ASIAABCDEFGHIJKLMNOP is unknown", "key <redacted> is unknown"),
            ("a bearer token is needed", "a bearer token is needed"),
        ] {
            assert_eq!(for_display(text), shown);
        }
    }

    #[test]
    fn text_cannot_forge_a_line_or_drive_a_terminal() {
        assert_eq!(for_display("one\r\n{\"level\":1}\x1b[2J"), "one {\"level\":1} [2J");
    }

    #[test]
    fn truncation_keeps_characters_whole() {
        assert_eq!(truncate("ééééé", 8), "éé…");
        assert_eq!(truncate("short", 5), "short");
    }

    #[test]
    fn values_give_way_to_their_paths() {
        let mut hidden = Hidden::default();
        let spec = json!({"pin": "77", "url": "https://u:hunter2@db", "key": "line one\n\"two\""});
        hidden.add_strings(&spec, "spec");
        for (message, shown) in [
            (r#"Invalid value: "https://u:hunter2@db""#, r#"Invalid value: "<spec.url>""#),
            (r#"pin "77" is one of 77 errors"#, r#"pin "<spec.pin>" is one of 77 errors"#),
            (r#"got "line one\n\"two\"""#, r#"got "<spec.key>""#),
            ("cannot parse line one", "cannot parse <spec.key>"),
        ] {
            assert_eq!(hidden.hide_in(message), shown);
        }
    }
}
