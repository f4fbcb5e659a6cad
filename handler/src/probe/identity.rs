//! Asks what credentials a Pod of some account would get, by creating one as a dry run.

use serde_json::{Value, json};

use super::candidates::probe_labels;
use super::{Memory, Subject, builtin};
use crate::cluster::{Api, Connection, DryRun, Path};
use crate::model::{Cause, Doubt, Finding, Patience};
use crate::rules::answer::{Answer, Refusal, Stage};
use crate::rules::injection::{self, Credentials};

/// A Pod that the API server admitted, and the way to ask for it again.
pub struct AdmittedPod {
    pub write: DryRun,
    pub pod: Value,
}

/// Gives the Pod, or the reason that none is admitted. The caller may choose its own patience.
pub async fn admit_pod(
    api: &Api,
    namespace: &str,
    account: &str,
) -> Result<Result<AdmittedPod, Doubt>, Finding> {
    let mut last = None;
    for spec in builtin::pod_specs() {
        let mut pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"generateName": builtin::NAME_PREFIX, "labels": probe_labels()},
            "spec": spec,
        });
        pod["spec"]["serviceAccountName"] = account.into();
        let write = DryRun::create(Path::collection("v1", Some(namespace), "pods"), &pod);
        match api.connect().await?.dry_run(&write).await? {
            Answer::Accepted(pod) => return Ok(Ok(AdmittedPod { write, pod })),
            Answer::Exists => {}
            Answer::Refused(refusal) => {
                // A quota or a policy may want resources; nothing else is cured by another shape.
                let may_help =
                    matches!(refusal.stage, Stage::Quota | Stage::Policy | Stage::Denied { .. });
                last = Some(refusal);
                if !may_help {
                    break;
                }
            }
        }
    }
    let refusal =
        last.ok_or_else(|| Finding::new(Cause::NotStable, "every generated name was taken"))?;
    Ok(Err(obstacle(refusal)))
}

impl AdmittedPod {
    pub fn credentials(&self) -> Credentials {
        injection::credentials_of(&self.pod, builtin::CONTAINER)
    }

    /// Demands that `accept` holds for this Pod, and for one from every API server.
    pub async fn sweep(
        &self,
        api: &Api,
        memory: &Memory,
        state: String,
        accept: impl Fn(Credentials) -> Result<(), Finding>,
    ) -> Result<(), Finding> {
        accept(self.credentials())?;
        let again = async |connection: &mut Connection<'_>| match connection
            .dry_run(&self.write)
            .await?
        {
            Answer::Accepted(pod) => accept(injection::credentials_of(&pod, builtin::CONTAINER)),
            Answer::Refused(refusal) => Err(obstacle(refusal).finding),
            Answer::Exists => Err(Finding::new(Cause::NotStable, "a generated name was taken")),
        };
        memory.sweeps.run(api, &Subject { name: "identity".into(), state }, again).await
    }
}

fn obstacle(Refusal { stage, message }: Refusal) -> Doubt {
    let (cause, seen, patience) = match stage {
        Stage::Rbac => {
            (Cause::ProbeForbidden, "the gate may not dry-run a Pod".into(), Patience::Access)
        }
        Stage::NoAccount | Stage::NoNamespace => (
            Cause::AccountMissing,
            "the ServiceAccount does not exist yet".into(),
            Patience::Access,
        ),
        Stage::CallFailed { hook } => {
            (Cause::ProbeBlocked, format!("webhook {hook} fails for every Pod"), Patience::Grace)
        }
        Stage::Denied { hook } => {
            (Cause::ProbeRefused, format!("webhook {hook} denies the probe Pod"), Patience::Access)
        }
        _ => (Cause::ProbeRefused, "policy refuses the probe Pod".into(), Patience::Access),
    };
    Finding::new(cause, format!("{seen}: {message}")).tolerated(patience)
}
