//! A workload has rolled out, and nobody behind a Service is about to leave.

use std::rc::Rc;

use super::context::{Context, Requirement};
use crate::model::{Evaluation, GracePeriod, Proof, Unproven};
use crate::probe::backend::BackendHealth;
use crate::probe::diagnosis;
use crate::rules::admission::ServicePort;
use crate::rules::labels::Revision;
use crate::rules::rollout::Workload;

/// When a rollout that never ends passes as `observed`.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Unfinished {
    /// Its Pods are known to answer.
    Tolerated,
    /// Only if it has a ready Pod, and the check has proven something else.
    ToleratedBesideProof,
}

#[derive(Hash)]
pub struct Rollout {
    namespace: String,
    revision: Revision,
    unfinished: Unfinished,
}

impl Rollout {
    pub fn of(workload: &Workload, unfinished: Unfinished) -> Self {
        Self {
            namespace: workload.namespace.clone(),
            revision: workload.revision.clone(),
            unfinished,
        }
    }
}

impl Requirement for Rollout {
    async fn evaluate(&self, context: &Context) -> Evaluation {
        let workloads = context.reader().workloads(&self.namespace).await?;
        let is_it = |workload: &&Rc<Workload>| workload.revision.uid == self.revision.uid;
        // Whoever required it has seen the same list, and no longer does.
        let Some(workload) = workloads.iter().find(is_it) else { return Ok(Proof::default()) };
        let needs_other_proof = self.unfinished == Unfinished::ToleratedBesideProof;
        match diagnosis::rolled_out(context.reader(), workload).await {
            Ok(()) => Ok(Proof::default()),
            Err(finding) if needs_other_proof && !workload.has_ready_pod => Err(finding),
            Err(finding) => {
                Ok(Unproven { needs_other_proof, ..finding.tolerated(GracePeriod::Full) }.into())
            }
        }
    }
}

/// The workloads behind a Service have rolled out, and none of its endpoints is terminating.
#[derive(Hash)]
pub struct EndpointsSettled(pub ServicePort);

impl Requirement for EndpointsSettled {
    async fn evaluate(&self, context: &Context) -> Evaluation {
        let health = match BackendHealth::read(context.reader(), Some(&self.0)).await {
            Ok(Some(health)) => health,
            Err(finding) if finding.cause.is_blindness() => return Err(finding),
            // Whoever required it has seen the same, and decides what that means.
            _ => return Ok(Proof::default()),
        };
        let workloads = health.workloads(context.reader()).await?;
        for workload in &workloads {
            context.require(Rollout::of(workload, Unfinished::Tolerated));
        }
        let have_rolled_out = workloads.iter().all(|workload| workload.rolled_out().is_ok());
        let terminating = health.terminating().filter(|_| have_rolled_out);
        Ok(terminating.map(|it| it.tolerated(GracePeriod::Full).into()).unwrap_or_default())
    }
}
