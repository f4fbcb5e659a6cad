//! STS: AssumeRole and GetCallerIdentity.

use std::time::Duration;

use serde_json::Value;

use super::iam::{denied, one_or_many};
use super::wire::{Answer, Refusal, elements, parameter, xml_result};
use super::{Caller, State, arn_field};
use crate::support::server::Request;

pub(super) fn answer(state: &mut State, caller: &Caller, request: &Request) -> Answer {
    match parameter(request, "Action").as_str() {
        "AssumeRole" => assume_role(state, caller, request),
        "GetCallerIdentity" => {
            let arn = caller.credentials.session_arn.as_str();
            let identity = elements(&[
                ("Arn", arn),
                ("UserId", "AROASANDBOX:sandbox"),
                ("Account", arn_field(arn, 4)),
            ]);
            Ok(xml_result("GetCallerIdentity", &identity))
        }
        _ => Err(Refusal::unknown_operation(request)),
    }
}

fn assume_role(state: &mut State, caller: &Caller, request: &Request) -> Answer {
    let [arn, name, external_id, seconds, policy] =
        ["RoleArn", "RoleSessionName", "ExternalId", "DurationSeconds", "Policy"]
            .map(|name| parameter(request, name));
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || "_+=,.@-".contains(letter);
    if !(2..=64).contains(&name.len()) || !name.chars().all(allowed) {
        return Err(Refusal::invalid(
            "ValidationError",
            format!("Value '{name}' at 'roleSessionName' is not valid"),
        ));
    }
    // The caller is itself a role, and a chained session lasts an hour at most.
    let seconds = if seconds.is_empty() { 3600 } else { seconds.parse().unwrap_or(0) };
    if !(900..=3600).contains(&seconds) {
        return Err(Refusal::invalid(
            "ValidationError",
            "DurationSeconds must be from 900 to 3600",
        ));
    }

    let policy = (!policy.is_empty()).then(|| session_policy(&policy)).transpose()?;

    let own = caller.credentials.role.as_str();
    let account = format!("arn:{}:iam::{}:root", arn_field(own, 1), arn_field(own, 4));
    let [trusts_role, trusts_account] =
        [own, &account].map(|principal| state.trust.admits(&arn, principal, &external_id));
    if !trusts_role && !trusts_account {
        return Err(denied(caller, "sts:AssumeRole", &arn));
    }
    let is_granted = trusts_role && arn_field(own, 4) == arn_field(&arn, 4);
    state.iam.authorize_granted(caller, "sts:AssumeRole", &arn, is_granted)?;

    let lifetime = state.iam.session_lifetimes.get(&arn).copied();
    let lifetime = lifetime.unwrap_or(Duration::from_secs(seconds));
    let session = state.iam.open_session(&arn, &name, Some(lifetime), policy);
    let credentials = elements(&[
        ("AccessKeyId", &session.access_key_id),
        ("SecretAccessKey", &session.secret_access_key),
        ("SessionToken", &session.session_token),
        ("Expiration", &format!("{:.0}", session.expires.unwrap_or_default())),
    ]);
    let user = elements(&[
        ("Arn", &session.session_arn),
        ("AssumedRoleId", &format!("AROASANDBOX:{name}")),
    ]);
    Ok(xml_result(
        "AssumeRole",
        &format!(
            "<Credentials>{credentials}</Credentials><AssumedRoleUser>{user}</AssumedRoleUser>"
        ),
    ))
}

fn session_policy(text: &str) -> Result<Value, Refusal> {
    let is_statement = |it: &Value| {
        (it["Effect"] == "Allow" || it["Effect"] == "Deny")
            && ["Action", "Resource"]
                .iter()
                .all(|key| one_or_many(&it[key]).iter().all(Value::is_string))
    };
    let policy: Value = serde_json::from_str(text).unwrap_or_default();
    let statements = one_or_many(&policy["Statement"]);
    if text.len() > 2048 || statements.is_empty() || !statements.iter().all(is_statement) {
        return Err(Refusal::invalid("MalformedPolicyDocument", "Syntax errors in policy."));
    }
    Ok(policy)
}
