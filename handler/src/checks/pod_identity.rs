use std::time::Duration;

use futures::future::LocalBoxFuture;
use k8s_openapi::api::apps::v1::DaemonSetStatus;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Check, IDENTITY_HOLD};
use crate::cluster::{Form, Path, View};
use crate::input::names::{Label, RoleArn, Subdomain};
use crate::link::Scene;
use crate::model::{Cause, Finding, Look, Patience, Proof};
use crate::probe::{Memory, backing, identity};
use crate::rules::eks::Association;
use crate::rules::grants::{Arn, CREATE, Grants, Need, Permission, READ, SERVER_IDENTITY};
use crate::rules::injection::{self, Credentials};
use crate::rules::rollout::Workload;

const AGENTS: [&str; 3] = [
    "eks-pod-identity-agent",
    "eks-pod-identity-agent-hybrid",
    "eks-pod-identity-agent-hybrid-bottlerocket",
];
/// How long an association is given to propagate when no Pod can show that it has.
const PROPAGATION: Duration = Duration::from_secs(30);

/// The association exists, the agent runs, and every API server gives a new Pod of the account its
/// credentials.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct PodIdentity {
    /// The account's namespace.
    namespace: Label,
    /// The account's name.
    service_account: Subdomain,
    /// The role, or target role, that the association must name.
    role_arn: Option<RoleArn>,
}

impl PodIdentity {
    async fn prove(&self, scene: &Scene, memory: &Memory) -> Look {
        let api = &scene.view.api;
        let association = self.association(scene).await?;
        let age = association.changed_at.elapsed().unwrap_or_default();
        let settling = Patience::Remaining(PROPAGATION.saturating_sub(age));

        // The Pod comes before the agent: a cluster that is all Fargate never gets one.
        let admitted = identity::admit_pod(api, &self.namespace, &self.service_account).await?;
        if admitted.as_ref().is_ok_and(|admitted| injection::runs_on_fargate(&admitted.pod)) {
            let seen = format!("a Fargate profile claims the Pods of namespace {}", self.namespace);
            return Err(Finding::new(Cause::Fargate, seen));
        }
        let is_auto_mode = scene.eks.as_ref().is_some_and(|(_, cluster)| cluster.auto_mode);
        let has_agent = is_auto_mode || agent_is_running(&scene.view).await?;

        let mut proof = match admitted {
            Ok(admitted) => {
                admitted.sweep(api, memory, format!("{association:?}"), is_injected).await?;
                Proof::of(format!(
                    "every dry-run Pod was injected, and the association names {}",
                    association.role
                ))
            }
            Err(doubt)
                if matches!(doubt.finding.cause, Cause::AccountMissing | Cause::ProbeRefused) =>
            {
                doubt.finding.tolerated(settling).into()
            }
            Err(doubt) => doubt.into(),
        };
        if !has_agent {
            proof.doubt(
                Finding::new(Cause::NoNodes, "there is no node for the agent yet")
                    .tolerated(settling),
            );
        }
        Ok(proof)
    }

    async fn association(&self, scene: &Scene) -> Result<Association, Finding> {
        let (namespace, account) = (&self.namespace, &self.service_account);
        let found = match &scene.eks {
            Some((eks, _)) => eks.association(namespace, account).await?,
            None => None,
        };
        let found = found.ok_or_else(|| {
            Finding::new(
                Cause::NoAssociation,
                format!("EKS has no Pod Identity association for {namespace}/{account}"),
            )
        })?;
        match self.role_arn.as_deref() {
            Some(wanted)
                if found.role != wanted && found.target_role.as_deref() != Some(wanted) =>
            {
                Err(Finding::new(
                    Cause::WrongRole,
                    format!("the association names {}, not {wanted}", found.role),
                ))
            }
            _ => Ok(found),
        }
    }
}

fn is_injected(credentials: Credentials) -> Result<(), Finding> {
    match credentials {
        Credentials::PodIdentity => Ok(()),
        Credentials::Irsa { role } => Err(Finding::new(
            Cause::IrsaInstead,
            format!("a dry-run Pod got IRSA variables for {role} instead"),
        )),
        Credentials::None => Err(Finding::new(
            Cause::NotInjected,
            "the association exists, but a dry-run Pod came back without credentials",
        )),
    }
}

/// `false` if the agent is installed and has no node to run on. Waiting for a node could deadlock
/// an autoscaler that needs this very identity to make one.
async fn agent_is_running(view: &View) -> Result<bool, Finding> {
    let mut verdict = Err(Finding::new(
        Cause::NoAgent,
        format!("there is no DaemonSet kube-system/{}", AGENTS[0]),
    ));
    let mut is_stuck = false;
    for name in AGENTS {
        let path = Path::collection("apps/v1", Some("kube-system"), "daemonsets").join(name);
        let Some(object) = Option::clone(&*view.get::<Value>(&path, Form::Whole).await?) else {
            continue;
        };
        let status = DaemonSetStatus::deserialize(&object["status"]).unwrap_or_default();
        let agent = Workload::new("DaemonSet", object);
        if status.number_ready > 0 {
            return Ok(true);
        } else if status.desired_number_scheduled > 0 || agent.rolled_out().is_err() {
            let stuck = backing::rolled_out(view, &agent).await.err();
            let why = stuck.map_or(String::new(), |stuck| format!(": {}", stuck.observation()));
            verdict =
                Err(Finding::new(Cause::NoAgent, format!("no Pod Identity agent is ready{why}")));
            is_stuck = true;
        } else if !is_stuck {
            verdict = Ok(false);
        }
    }
    verdict
}

impl Check for PodIdentity {
    fn label(&self) -> String {
        format!("PodIdentity {}/{}", self.namespace, self.service_account)
    }

    fn look<'a>(&'a self, scene: &'a Scene, memory: &'a Memory) -> LocalBoxFuture<'a, Look> {
        Box::pin(self.prove(scene, memory))
    }

    fn needs() -> Vec<Need> {
        let mut needs = vec![
            Need::Aws(Permission {
                sid: "FindAssociations",
                actions: &["eks:ListPodIdentityAssociations"],
                on: Arn::Eks("cluster/{cluster}"),
                purpose: "Finding a `PodIdentity` check's association",
            }),
            Need::Aws(Permission {
                sid: "ReadAssociations",
                actions: &["eks:DescribePodIdentityAssociation"],
                on: Arn::Eks("podidentityassociation/{cluster}/*"),
                purpose: "That association's role",
            }),
            Need::All(CREATE, "pods"),
            SERVER_IDENTITY,
        ];
        needs.extend(AGENTS.map(|name| Need::Named(READ, "daemonsets.apps", name)));
        needs
    }

    fn access(&self, grants: &mut Grants) {
        grants.fill(&Self::needs(), &[]);
    }

    fn hold(&self) -> Duration {
        IDENTITY_HOLD
    }

    fn needs_eks(&self) -> bool {
        true
    }
}
