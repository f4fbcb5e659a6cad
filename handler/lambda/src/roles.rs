//! The roles of a function that runs as somebody else's role, such as that of CDK's kubectl handler.
//! They are no properties, since a Delete comes with the properties of an earlier deployment.

use client::aws::Role;

/// For every call to AWS, so that the execution role needs no policy.
pub fn own() -> Option<Role> {
    named_by("EKS_GATE_ROLE_ARN")
}

/// The role that the cluster admits. It may be able to delete the cluster, so it only signs.
pub fn kubectl() -> Option<Role> {
    named_by("EKS_GATE_KUBECTL_ROLE_ARN").map(|role| Role { only_signs: true, ..role })
}

fn named_by(variable: &'static str) -> Option<Role> {
    let arn = std::env::var(variable).ok().filter(|arn| !arn.is_empty())?;
    Some(Role { arn, variable: Some(variable), ..Role::default() })
}
