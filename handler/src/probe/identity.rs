//! Asks what credentials a Pod of some account would get, by creating one as a dry run.

use k8s_openapi::api::core::v1::PodSpec;
use serde::Deserialize;
use serde_json::{Value, json};

use super::object::builtin;
use super::prober::{Prober, Sampling, repeat};
use crate::kube::{DryRun, Path, Server};
use crate::model::{Cause, Finding, GracePeriod, Unproven};
use crate::rules::answer::{Answer, Refusal, Stage};
use crate::rules::injection::{self, Credentials};
use crate::rules::labels::Labels;

/// A Pod that the API server admitted, and the way to ask for it again.
pub struct AdmittedPod {
    pub write: DryRun,
    pub spec: PodSpec,
}

/// Gives the Pod, or the reason that none is admitted.
pub async fn admit_pod(
    prober: &Prober,
    namespace: &str,
    account: &str,
    labels: &Labels,
) -> Result<Result<AdmittedPod, Unproven>, Finding> {
    let mut last = None;
    for spec in builtin::pod_specs() {
        let mut pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"generateName": builtin::NAME_PREFIX, "labels": labels},
            "spec": spec,
        });
        pod["spec"]["serviceAccountName"] = account.into();
        let write = DryRun::create(Path::collection("v1", Some(namespace), "pods"), &pod);
        match prober.dry_run(&prober.reader.api.any_server, &write).await? {
            Answer::Accepted(pod) => return Ok(Ok(AdmittedPod { write, spec: spec_of(&pod) })),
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

/// Demands that `accept` holds for a Pod from every API server, or says why no Pod is admitted.
pub async fn verify(
    prober: &Prober,
    namespace: &str,
    account: &str,
    accept: impl Fn(&PodSpec) -> Result<(), Finding>,
) -> Result<Option<Unproven>, Finding> {
    match verify_labelled(prober, namespace, account, &builtin::probe_labels(), &accept).await {
        // A profile may select by labels. Only one that takes a Pod with none takes every Pod.
        Err(finding) if finding.cause == Cause::Fargate => {
            prober.history.pod.take();
            verify_labelled(prober, namespace, account, &Labels::new(), &accept).await
        }
        outcome => outcome,
    }
}

async fn verify_labelled(
    prober: &Prober,
    namespace: &str,
    account: &str,
    labels: &Labels,
    accept: &impl Fn(&PodSpec) -> Result<(), Finding>,
) -> Result<Option<Unproven>, Finding> {
    let on_every_server = async |write: DryRun| {
        let through = async |_: &_, server: &Server, count| {
            repeat(count, async || match prober.dry_run(&server.connection, &write).await? {
                Answer::Accepted(pod) => accept(&spec_of(&pod)),
                Answer::Refused(refusal) => {
                    prober.history.pod.take();
                    Err(obstacle(refusal).finding)
                }
                Answer::Exists => Err(Finding::new(Cause::NotStable, "a generated name was taken")),
            })
            .await
        };
        prober.history.pod.replace(Some(write.clone()));
        prober.on_every_server(Sampling::of(1), through).await.map(|_| None)
    };
    if let Some(write) = prober.history.pod.take() {
        let outcome = on_every_server(write).await;
        // If that Pod is refused now, another may not be.
        if prober.history.pod.borrow().is_some() {
            return outcome;
        }
    }
    match admit_pod(prober, namespace, account, labels).await? {
        Ok(admitted) => on_every_server(admitted.write).await,
        Err(obstacle) => Ok(Some(obstacle)),
    }
}

pub fn credentials(pod: &PodSpec) -> Credentials {
    injection::credentials_of(pod, builtin::CONTAINER)
}

fn spec_of(pod: &Value) -> PodSpec {
    PodSpec::deserialize(&pod["spec"]).unwrap_or_default()
}

fn obstacle(Refusal { stage, message }: Refusal) -> Unproven {
    let (cause, seen, grace) = match stage {
        Stage::Rbac => {
            (Cause::ProbeForbidden, "the gate may not dry-run a Pod".into(), GracePeriod::Access)
        }
        Stage::NoAccount | Stage::NoNamespace => (
            Cause::AccountMissing,
            "the ServiceAccount does not exist yet".into(),
            GracePeriod::Access,
        ),
        Stage::CallFailed { hook } | Stage::Denied { hook, is_error: true } => {
            (Cause::ProbeBlocked, format!("webhook {hook} fails for every Pod"), GracePeriod::Full)
        }
        Stage::Denied { hook, .. } => (
            Cause::ProbeRefused,
            format!("webhook {hook} denies the probe Pod"),
            GracePeriod::Access,
        ),
        _ => (Cause::ProbeRefused, "policy refuses the probe Pod".into(), GracePeriod::Access),
    };
    Finding::new(cause, format!("{seen}: {message}")).tolerated(grace)
}
