//! The least access that a spec needs, and the policies that go with it, as documents to apply.

pub mod enforce;
pub mod iam;
mod policy;
pub mod rbac;
pub mod replaced;

use crate::spec::Plan;
use checks::Check;
use client::kube::Reader;
use model::rules::grants::Grants;
use model::{Cause, Finding};

fn checks(plans: &[Plan]) -> impl Iterator<Item = &dyn Check> {
    plans
        .iter()
        .flat_map(|plan| plan.checks.iter().chain(&plan.delete_checks))
        .map(|check| &**check)
}

/// Adds the access that follows from the specs alone.
pub fn from_fields(plans: &[Plan], mut grants: Grants) -> Grants {
    checks(plans).for_each(|check| check.access(&mut grants));
    grants
}

/// The cluster says what its CRDs are called, and which kinds each webhook covers.
pub async fn with_cluster(plans: &[Plan], reader: &Reader) -> Result<Grants, Finding> {
    let mut grants = Grants::default();
    if plans.iter().all(|plan| plan.properties.cluster_name.is_none()) {
        grants.default_namespace = Some(reader.api.default_namespace());
    }
    for definition in reader.definitions(|_| true).await?.iter() {
        grants.define(definition.kind(), definition.resource());
    }
    let mut grants = from_fields(plans, grants);
    for check in checks(plans) {
        match check.discover_access(reader, &mut grants).await {
            Err(finding) if finding.cause == Cause::NoProbe => grants.unprobed.push(check.label()),
            other => other?,
        }
    }
    // Another server decides what a dry run means there, and no policy of this one applies.
    for registered in reader.api_services().await?.iter().filter(|r| r.service.is_some()) {
        let is_there = |group: &String| registered.group == *group;
        grants.cluster.retain(|grant| grant.is_read() || !is_there(&grant.resource.group));
    }
    Ok(grants)
}
