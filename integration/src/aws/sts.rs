//! STS: AssumeRole and GetCallerIdentity.

use std::time::Duration;

use super::iam::denied;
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
    let [arn, name, external_id, seconds] =
        ["RoleArn", "RoleSessionName", "ExternalId", "DurationSeconds"]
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

    state.iam.authorize(caller, "sts:AssumeRole", &arn)?;
    let role = (state.iam.roles.get(&arn))
        .filter(|role| role.trusts.contains(&caller.credentials.role))
        .filter(|role| role.external_id.as_ref().is_none_or(|wanted| *wanted == external_id))
        .ok_or_else(|| denied(caller, "sts:AssumeRole", &arn))?;

    let lifetime = role.session_lifetime.unwrap_or(Duration::from_secs(seconds));
    let session = state.iam.open_session(&arn, &name, Some(lifetime));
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
