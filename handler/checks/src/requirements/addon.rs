//! EKS reports an add-on active and healthy, or is only behind its Pods.

use super::context::{Context, Requirement};
use model::{Cause, Evaluation, Finding, Proof, count};

#[derive(Hash)]
pub struct AddonActive {
    pub name: String,
    pub version: Option<String>,
}

impl Requirement for AddonActive {
    const NAME: &str = "addon-active";

    async fn evaluate(&self, context: &Context) -> Evaluation {
        let missing = || {
            Finding::new(Cause::NotFound, format!("EKS has no add-on {}", self.name))
                .with_fix("Check its name, and make the gate depend on what creates it")
        };
        let (eks, _) = context.eks.as_ref().ok_or_else(missing)?;
        context.count_aws_call();
        let addon = eks.addon(&self.name).await?.ok_or_else(missing)?;
        if addon.lacks_only_replicas(self.version.as_deref())
            // The check needs no access to the cluster. Without any, EKS has the last word.
            && let Ok(workloads) = context.reader().workloads(&addon.namespace).await
            && let own = addon.own_among(workloads)
            && own.iter().any(|workload| workload.has_ready_pod())
            && own.iter().all(|workload| workload.rolled_out().is_ok())
        {
            let (status, version, own) =
                (&addon.status, &addon.version, count(own.len(), "workload"));
            return Ok(Proof::of(format!(
                "it is at {version}, and has {own} rolled out, although EKS says {status} and too few replicas"
            )));
        }
        addon.is_active(self.version.as_deref())?;
        Ok(Proof::of(format!("it is ACTIVE at {}, with no health issue", addon.version)))
    }
}
