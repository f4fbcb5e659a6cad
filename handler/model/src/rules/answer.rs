//! What the API server's answer to a dry run says about how far the request got.
//!
//! A create passes authorization, its namespace, its ServiceAccount, mutating webhooks, the schema,
//! built-in policy, validating webhooks, quota and storage, in that order.

use serde_json::Value;

use super::fault::Call;

/// An API server that has just started refuses writes with a 403.
pub const STARTING: &str = "not yet ready to handle request";
const INVALID_VALUE: &str = "Invalid value: ";
const LONG_VALUE: usize = 80;
const INTERNAL: &str = "Internal error occurred: ";
/// How the server says that a webhook's patch does not apply, or gives an object that does not decode.
const BAD_PATCH: [&str; 6] = [
    " operation does not apply",
    "error in add for path",
    "error in remove for path",
    "error in replace for path",
    "testing value ",
    "json: cannot unmarshal",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Accepted(Value),
    /// Admitted by everything, and then found to clash with a stored object.
    Exists,
    Refused(Refusal),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub stage: Stage,
    /// May quote the object that was sent.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    Rbac,
    NotServed,
    NoNamespace,
    NoAccount,
    /// The body did not decode, which is before any webhook.
    Malformed,
    CallFailed {
        hook: String,
    },
    Denied {
        hook: String,
        /// Its code is a server error, so the webhook may have failed rather than judged.
        is_error: bool,
    },
    /// A mutating webhook answered with a patch that does not fit the object. The server names none.
    BadPatch,
    Schema,
    /// Pod Security, a LimitRange, an admission policy and the like.
    Policy,
    Quota,
    /// A quota is so new that its use has not been counted.
    QuotaPending,
    Conversion,
    /// It is about the request, in words that the gate does not know.
    Unknown,
}

impl Answer {
    /// Reads an error status. `None` means that it is about the server, not about the request.
    pub fn of_status(code: u16, reason: &str, message: &str) -> Option<Self> {
        let refused =
            |stage, message: &str| Some(Self::Refused(Refusal { stage, message: message.into() }));
        // A denial's code and text are the webhook's own, so nothing else may be read into them.
        if let Some((hook, rest)) = named_after("admission webhook \"", message)
            && let Some(words) = rest.strip_prefix(" denied the request")
        {
            let stage = Stage::Denied { hook, is_error: code >= 500 };
            return refused(stage, words.trim_start_matches([':', ' ']));
        }
        let internal = message.trim_start_matches(INTERNAL);
        if let Some((hook, rest)) = named_after("failed calling webhook \"", internal) {
            let error =
                rest.trim_start_matches(": ").trim_start_matches("failed to call webhook: ");
            return refused(Stage::CallFailed { hook }, error);
        }
        let says = |words: &str| message.contains(words);
        let stage = match code {
            409 if reason == "AlreadyExists" => return Some(Self::Exists),
            _ if says("ValidatingAdmissionPolicy '") => Stage::Policy,
            422 => return refused(Stage::Schema, &without_long_values(message)),
            _ if says("conversion webhook for ") => Stage::Conversion,
            403 if says(" is forbidden: User \"") && says("\" cannot ") => Stage::Rbac,
            403 if says("error looking up service account") => Stage::NoAccount,
            403 if says("because it is being terminated") => Stage::NoNamespace,
            403 if says("status unknown for quota") => Stage::QuotaPending,
            403 if says("failed quota: ") || says("exceeded quota: ") => Stage::Quota,
            403 if says(STARTING) => return None,
            403 => Stage::Policy,
            404 if message.starts_with("namespaces \"") => Stage::NoNamespace,
            404 | 405 => Stage::NotServed,
            400 | 413 | 415 => Stage::Malformed,
            500 if says("failed to create typed patch object") => Stage::Malformed,
            500 if message.starts_with(INTERNAL) && BAD_PATCH.into_iter().any(says) => {
                Stage::BadPatch
            }
            _ if says("etcd") => return None,
            500 if message.starts_with(INTERNAL) => {
                return refused(Stage::Unknown, &without_quotes(message));
            }
            401 | 408 | 409 | 429 | 500.. => return None,
            _ => return refused(Stage::Unknown, &without_quotes(message)),
        };
        refused(stage, message)
    }

    #[cfg(test)]
    fn stage(&self) -> Option<&Stage> {
        match self {
            Self::Refused(refusal) => Some(&refusal.stage),
            _ => None,
        }
    }
}

impl Refusal {
    /// Whoever refused may be sound, and only unable to deal with this very object.
    pub fn may_be_about_the_object(&self) -> bool {
        match self.stage {
            Stage::CallFailed { .. } | Stage::Conversion => Call::of(&self.message) != Call::Dead,
            Stage::Denied { is_error, .. } => is_error,
            Stage::BadPatch | Stage::Unknown => true,
            _ => false,
        }
    }
}

/// The text of an error that the gate does not know may quote the object.
pub fn without_quotes(message: &str) -> String {
    message
        .split_once(['"', '\'', '{', '['])
        .map_or(message.to_owned(), |(start, _)| format!("{start}…"))
}

/// A refusal of a field quotes it whole, which can be a Pod template, before it says what is wrong.
fn without_long_values(message: &str) -> String {
    let (mut shown, mut rest) = (String::new(), message);
    while let Some((before, after)) = rest.split_once(INVALID_VALUE) {
        let (value, after) = after.split_at(end_of_value(after));
        shown.extend([before, INVALID_VALUE, if value.len() > LONG_VALUE { "…" } else { value }]);
        rest = after;
    }
    shown + rest
}

/// The first colon outside every quote and bracket.
fn end_of_value(text: &str) -> usize {
    let (mut depth, mut is_quoted, mut is_escaped) = (0, false, false);
    let end = text.find(|c| {
        match c {
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' => is_escaped = true,
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '{' | '[' | '(' => depth += 1,
            '}' | ']' | ')' => depth -= 1,
            _ => return c == ':' && depth == 0,
        }
        false
    });
    end.unwrap_or_default()
}

/// The quoted name that follows `opening` at the very start of `message`, and the rest.
fn named_after<'a>(opening: &str, message: &'a str) -> Option<(String, &'a str)> {
    let (name, rest) = message.strip_prefix(opening)?.split_once('"')?;
    Some((name.to_owned(), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_of_a_real_api_server() {
        let hook = || "v.example.com".to_owned();
        for (code, message, stage) in [
            (
                400,
                r#"admission webhook "v.example.com" denied the request: no"#,
                Stage::Denied { hook: hook(), is_error: false },
            ),
            (
                500,
                r#"admission webhook "v.example.com" denied the request: cache is not loaded"#,
                Stage::Denied { hook: hook(), is_error: true },
            ),
            (
                403,
                r#"admission webhook "v.example.com" denied the request without explanation"#,
                Stage::Denied { hook: hook(), is_error: false },
            ),
            (
                500,
                r#"Internal error occurred: failed calling webhook "v.example.com": failed to call webhook: Post "https://w.n.svc:443/?timeout=10s": no endpoints available for service "w""#,
                Stage::CallFailed { hook: hook() },
            ),
            (
                403,
                r#"pods is forbidden: User "gate" cannot create resource "pods" in API group "" in the namespace "n""#,
                Stage::Rbac,
            ),
            (
                403,
                r#"pods "p" is forbidden: error looking up service account n/a: serviceaccount "a" not found"#,
                Stage::NoAccount,
            ),
            (
                403,
                r#"pods "p" is forbidden: failed quota: q: must specify limits.cpu for: probe"#,
                Stage::Quota,
            ),
            (
                403,
                r#"pods "p" is forbidden: violates PodSecurity "restricted:latest": runAsNonRoot != true"#,
                Stage::Policy,
            ),
            (
                500,
                r#"Internal error occurred: add operation does not apply: doc is missing path: "/metadata/annotations/a": missing value"#,
                Stage::BadPatch,
            ),
            (
                403,
                r#"pods "p" is forbidden: status unknown for quota: q, resources: pods"#,
                Stage::QuotaPending,
            ),
            (500, "Internal error occurred: something new", Stage::Unknown),
            (404, r#"namespaces "n" not found"#, Stage::NoNamespace),
            (404, "the server could not find the requested resource", Stage::NotServed),
            (422, r#"Widget.x.io "w" is invalid: spec.size: Required value"#, Stage::Schema),
            (
                422,
                r#"pods "p" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no"#,
                Stage::Policy,
            ),
            (
                500,
                r#"conversion webhook for x.io/v2, Kind=Widget failed: Post "https://w": EOF"#,
                Stage::Conversion,
            ),
        ] {
            let answer = Answer::of_status(code, "", message).unwrap();
            assert_eq!(answer.stage(), Some(&stage), "{message}");
        }
    }

    #[test]
    fn a_webhooks_own_words_are_not_mistaken_for_the_servers() {
        let message = r#"admission webhook "a" denied the request: failed calling webhook "b": exceeded quota: q"#;
        let answer = Answer::of_status(409, "AlreadyExists", message).unwrap();
        assert_eq!(answer.stage(), Some(&Stage::Denied { hook: "a".into(), is_error: false }));

        let quoted =
            r#"W "w" is invalid: Invalid value: "admission webhook "a" denied the request""#;
        assert_eq!(Answer::of_status(422, "", quoted).unwrap().stage(), Some(&Stage::Schema));
    }

    #[test]
    fn a_long_value_makes_way_for_what_is_wrong_with_it() {
        let command = r#""echo \"a: }\"", "#.repeat(20);
        for value in [
            format!(r#"{{"args":[{command}]}}"#),
            format!("core.Pod{{Args:[]string{{{command}}}}}"),
        ] {
            let message = |value: &str| {
                format!(
                    r#"[a: Invalid value: {value}: field is immutable, b: Invalid value: "x:y": no]"#
                )
            };
            assert_eq!(without_long_values(&message(&value)), message("…"));
        }
    }

    #[test]
    fn the_servers_own_trouble_is_no_answer() {
        for code in [401, 409, 429, 500, 503, 504] {
            assert_eq!(Answer::of_status(code, "", "etcdserver: leader changed"), None);
        }
    }
}
