//! Whether one statement of a trust policy applies to a request.

use std::fmt;

use regex::RegexBuilder;
use serde_json::Value;

use crate::rules::text;

/// `min` is "and", and `max` is "or".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    Maybe,
    Yes,
}

impl From<bool> for Fit {
    fn from(fits: bool) -> Self {
        if fits { Self::Yes } else { Self::No }
    }
}

pub enum Principal<'a> {
    Service(&'a str),
    /// An OIDC provider, by its issuer.
    Provider(&'a str),
}

impl fmt::Display for Principal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Service(service) => f.write_str(service),
            Self::Provider(issuer) => write!(f, "the OIDC provider {issuer}"),
        }
    }
}

/// IAM takes a single value in place of a list of one.
pub fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

fn any(values: &Value, fit: impl Fn(&str) -> Fit) -> Fit {
    let each = one_or_many(values).iter().map(|value| value.as_str().map_or(Fit::Maybe, &fit));
    each.max().unwrap_or(Fit::No)
}

pub struct Statement<'a>(pub &'a Value);

impl Statement<'_> {
    pub fn denies(&self) -> bool {
        self.0["Effect"] == "Deny"
    }

    pub fn names(&self, principal: &Principal<'_>) -> Fit {
        let named = &self.0["Principal"];
        if !named.is_object() {
            return Fit::Maybe;
        }
        let (key, wanted) = match principal {
            Principal::Service(service) => ("Service", (*service).to_owned()),
            Principal::Provider(issuer) => ("Federated", format!(":oidc-provider/{issuer}")),
        };
        let is_it = |name: &str| match name {
            _ if name.ends_with(&wanted) => Fit::Yes,
            _ if name.contains('*') || name.to_lowercase().contains(&wanted.to_lowercase()) => {
                Fit::Maybe
            }
            _ => Fit::No,
        };
        let is_anyone = |name: &str| Fit::from(name == "*").min(Fit::Maybe);
        any(&named[key], is_it).max(any(&named["AWS"], is_anyone))
    }

    pub fn covers(&self, action: &str) -> Fit {
        match &self.0["Action"] {
            Value::Null => Fit::Maybe,
            actions => {
                any(actions, |pattern| is_like(&pattern.to_lowercase(), &action.to_lowercase()))
            }
        }
    }

    /// Whether its conditions hold, and if they cannot, what the first such one asks for.
    pub fn accepts(&self, claims: &[(String, &str)]) -> (Fit, Option<String>) {
        let mut all = Fit::Yes;
        for (operator, tests) in self.0["Condition"].as_object().into_iter().flatten() {
            for (key, values) in tests.as_object().into_iter().flatten() {
                let claim = claims.iter().find(|(name, _)| name.eq_ignore_ascii_case(key));
                let fit = match claim {
                    Some((_, claim)) => holds(operator, values, claim),
                    None if !claims.is_empty() && is_claim_of_other_issuer(operator, key) => {
                        Fit::No
                    }
                    None => Fit::Maybe,
                };
                if fit == Fit::No {
                    let values = Vec::from_iter(one_or_many(values).iter().map(text)).join(" or ");
                    let has = claim.map_or("no such claim", |(_, claim)| claim);
                    let part =
                        format!("wants {operator} {values} for {key}, and the Pod has {has}");
                    return (Fit::No, Some(part));
                }
                all = all.min(fit);
            }
        }
        (all, None)
    }
}

/// A key that the request lacks fails these operators. It is left from another cluster, or has a scheme.
fn is_claim_of_other_issuer(operator: &str, key: &str) -> bool {
    ["StringEquals", "StringLike"].contains(&operator)
        && key.contains("/id/")
        && (key.ends_with(":sub") || key.ends_with(":aud"))
}

/// The claim is there and has one value, so the set operators and `IfExists` change nothing.
fn holds(operator: &str, values: &Value, claim: &str) -> Fit {
    let operator = operator.trim_start_matches("ForAnyValue:").trim_start_matches("ForAllValues:");
    let Some(test) = operator.trim_end_matches("IfExists").strip_prefix("String") else {
        return Fit::Maybe;
    };
    let matched = any(values, |value| match test.trim_start_matches("Not") {
        _ if value.contains("${") => Fit::Maybe,
        "Equals" => (value == claim).into(),
        "EqualsIgnoreCase" => value.eq_ignore_ascii_case(claim).into(),
        "Like" => is_like(value, claim),
        _ => Fit::Maybe,
    });
    match matched {
        _ if one_or_many(values).is_empty() => Fit::Maybe,
        Fit::Yes | Fit::No if test.starts_with("Not") => (matched == Fit::No).into(),
        _ => matched,
    }
}

fn is_like(pattern: &str, text: &str) -> Fit {
    let pattern = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
    let compiled = RegexBuilder::new(&format!("^{pattern}$")).dot_matches_new_line(true).build();
    compiled.map_or(Fit::Maybe, |pattern| pattern.is_match(text).into())
}
