//! The least access that a spec needs, and the policies that go with it, as documents to apply.

pub mod enforce;
#[cfg(test)]
mod generated;
pub mod iam;
mod policy;
pub mod rbac;

use crate::checks::Check;
use crate::cluster::View;
use crate::model::Finding;
use crate::probe::aggregated;
use crate::rules::grants::Grants;
use crate::spec::Plan;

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
pub async fn with_cluster(plans: &[Plan], view: &View) -> Result<Grants, Finding> {
    let mut grants = Grants::default();
    for definition in view.definitions().await?.iter() {
        grants.define(definition.kind(), definition.resource());
    }
    let mut grants = from_fields(plans, grants);
    for check in checks(plans) {
        check.discover_access(view, &mut grants).await?;
    }
    // Another server decides what a dry run means there, and no policy of this one applies.
    for registered in
        view.api_services().await?.iter().filter(|r| aggregated::service_of(r).is_some())
    {
        let is_there = |group: &String| registered.spec.group.as_ref() == Some(group);
        grants.cluster.retain(|grant| grant.is_read() || !is_there(&grant.resource.group));
    }
    Ok(grants)
}
