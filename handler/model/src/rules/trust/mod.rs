//! Recognises a trust policy that is certain to refuse a Pod. It is no policy engine: whatever it
//! does not understand might admit.

mod statement;
#[cfg(test)]
mod tests;

use serde_json::Value;

use self::statement::{Fit, Principal, Statement, one_or_many};
use crate::{Cause, Finding};

const POD_IDENTITY: &str = "pods.eks.amazonaws.com";
const WEB_IDENTITY: &str = "sts:AssumeRoleWithWebIdentity";

#[derive(Debug, PartialEq)]
pub enum Trust {
    Admits,
    /// Its observation goes on from "the trust policy".
    Refuses(Finding),
    Unknown(String),
}

/// The claims of a Pod's token.
pub struct WebIdentity<'a> {
    /// Without its scheme.
    pub issuer: &'a str,
    pub subject: &'a str,
    pub audience: &'a str,
}

pub fn of_pod_identity(policy: &str, tags_session: bool) -> Trust {
    let actions = ["sts:AssumeRole"].into_iter().chain(tags_session.then_some("sts:TagSession"));
    let each = actions.map(|action| judge(policy, &Principal::Service(POD_IDENTITY), action, &[]));
    let worst = each.min_by_key(|it| (!matches!(it, Trust::Refuses(_)), *it == Trust::Admits));
    worst.unwrap_or(Trust::Admits)
}

pub fn of_web_identity(policy: &str, token: &WebIdentity<'_>) -> Trust {
    let WebIdentity { issuer, subject, audience } = *token;
    let claims = [(format!("{issuer}:sub"), subject), (format!("{issuer}:aud"), audience)];
    judge(policy, &Principal::Provider(issuer), WEB_IDENTITY, &claims)
}

fn judge(
    policy: &str,
    principal: &Principal<'_>,
    action: &str,
    claims: &[(String, &str)],
) -> Trust {
    let policy: Value = serde_json::from_str(policy).unwrap_or_default();
    let statements = one_or_many(&policy["Statement"]).iter().map(Statement);
    let (denials, grants): (Vec<_>, Vec<_>) = statements.partition(Statement::denies);
    if policy["Statement"].is_null() {
        return Trust::Unknown("its policy has no statement".to_owned());
    }
    let is_about = |it: &Statement<'_>| it.names(principal).min(it.covers(action));
    let best = |statements: &[Statement<'_>]| {
        statements.iter().map(|it| is_about(it).min(it.accepts(claims).0)).max().unwrap_or(Fit::No)
    };
    let refuses = |part: String, fix: String| {
        Trust::Refuses(Finding::new(Cause::TrustRefuses, part).with_fix(fix))
    };
    let allow = format!("Allow {principal} to call {action}");

    match (best(&grants), best(&denials)) {
        (_, Fit::Yes) => {
            refuses(format!("denies {action} to {principal}"), "Remove that Deny".to_owned())
        }
        (Fit::Yes, Fit::No) => Trust::Admits,
        (Fit::No, _) if grants.iter().all(|it| it.names(principal) == Fit::No) => {
            refuses(format!("does not name {principal}"), allow)
        }
        (Fit::No, _) => {
            let mut relevant = grants.iter().filter(|it| is_about(it) != Fit::No);
            match relevant.find_map(|it| it.accepts(claims).1) {
                Some(mismatch) => {
                    refuses(mismatch, "Correct that condition, or the account's name".to_owned())
                }
                None => refuses(format!("does not let {principal} call {action}"), allow),
            }
        }
        _ => Trust::Unknown("its policy has a part that the gate does not understand".to_owned()),
    }
}
