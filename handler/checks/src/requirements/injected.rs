//! Every API server gives a new Pod of an account its AWS credentials.

use k8s_openapi::api::core::v1::PodSpec;

use super::context::{Context, Requirement};
use crate::probe::identity;
use model::rules::eks::Association;
use model::rules::injection::{self, Credentials};
use model::{Cause, Evaluation, Finding, Proof};

#[derive(Hash)]
pub enum Identity {
    PodIdentity(Association),
    Irsa { role: String },
}

#[derive(Hash)]
pub struct Injected {
    pub namespace: String,
    pub account: String,
    pub identity: Identity,
}

impl Requirement for Injected {
    const NAME: &str = "injected";

    async fn evaluate(&self, context: &Context) -> Evaluation {
        let accept = |pod: &PodSpec| match &self.identity {
            Identity::PodIdentity(_) => self.has_pod_identity(pod),
            Identity::Irsa { role } => has_role(pod, role),
        };
        let obstacle =
            identity::verify(&context.prober, &self.namespace, &self.account, accept).await?;
        match (&self.identity, obstacle) {
            (Identity::PodIdentity(Association { role, .. }), None) => Ok(Proof::of(format!(
                "every dry-run Pod was injected, and the association names {role}"
            ))),
            (Identity::Irsa { role }, None) => {
                Ok(Proof::of(format!("every dry-run Pod got {role}")))
            }
            (Identity::PodIdentity(association), Some(obstacle))
                if matches!(
                    obstacle.finding.cause,
                    Cause::AccountMissing | Cause::ProbeRefused
                ) =>
            {
                Ok(obstacle.finding.tolerated(association.propagation()).into())
            }
            (_, Some(obstacle)) if obstacle.finding.cause == Cause::AccountMissing => {
                Err(obstacle.finding)
            }
            (_, Some(obstacle)) => Ok(obstacle.into()),
        }
    }
}

impl Injected {
    fn has_pod_identity(&self, pod: &PodSpec) -> Result<(), Finding> {
        let (cause, seen) = match identity::credentials(pod) {
            _ if injection::runs_on_fargate(pod) => (
                Cause::Fargate,
                format!("a Fargate profile claims the Pods of namespace {}", self.namespace),
            ),
            Credentials::PodIdentity => return Ok(()),
            Credentials::Irsa { role } => {
                (Cause::IrsaInstead, format!("a dry-run Pod got IRSA variables for {role} instead"))
            }
            Credentials::None => (
                Cause::NotInjected,
                "the association exists, but a dry-run Pod came back without credentials"
                    .to_owned(),
            ),
        };
        Err(Finding::new(cause, seen))
    }
}

fn has_role(pod: &PodSpec, role: &str) -> Result<(), Finding> {
    let (cause, got) = match identity::credentials(pod) {
        Credentials::Irsa { role: given } if given == role => return Ok(()),
        Credentials::Irsa { role: given } => {
            (Cause::NotInjected, format!("the earlier role {given}"))
        }
        Credentials::PodIdentity => {
            (Cause::PodIdentityInstead, "Pod Identity credentials".to_owned())
        }
        Credentials::None => (Cause::NotInjected, "no credentials".to_owned()),
    };
    Err(Finding::new(cause, format!("the account names {role}, but a dry-run Pod got {got}")))
}
