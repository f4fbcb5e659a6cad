//! Asks what credentials a Pod of some account would get, by creating one as a dry run.

use std::cell::RefCell;

use k8s_openapi::api::core::v1::PodSpec;
use serde::Deserialize;
use serde_json::{Value, json};

use super::object::{USUAL_LABELS, builtin, fuller};
use super::prober::{Prober, Sampling, repeat};
use super::stored;
use client::kube::{Connection, DryRun, Path, Server};
use model::rules::answer::{Answer, Refusal, Stage};
use model::rules::injection::{self, Credentials};
use model::rules::kinds::GroupResource;
use model::rules::labels::Labels;
use model::{Cause, Doubt, Finding, Unproven};

/// A Pod that the API server admitted, and the way to ask for it again.
pub struct AdmittedPod {
    pub pod: ProbePod,
    pub spec: PodSpec,
}

/// Gives the Pod, or the reason that none is admitted.
pub async fn admit_pod(
    prober: &Prober,
    namespace: &str,
    account: &str,
    labels: &Labels,
) -> Result<Result<AdmittedPod, Unproven>, Finding> {
    let pods = Path::collection("v1", Some(namespace), "pods");
    let send = async |mut pod: Value, is_stored| {
        (pod["apiVersion"], pod["kind"]) = ("v1".into(), "Pod".into());
        pod["spec"]["serviceAccountName"] = account.into();
        let pod = ProbePod { write: DryRun::create(pods.clone(), &pod), is_stored };
        let admitted = pod.send(prober, &prober.reader.api.any_server).await?;
        Ok::<_, Finding>(admitted.map(|spec| AdmittedPod { pod, spec }))
    };
    let bare = |spec| json!({"metadata": {"generateName": builtin::NAME_PREFIX, "labels": labels}, "spec": spec});

    let (mut last, mut is_disliked) = (None, false);
    for mut pod in builtin::pod_specs().into_iter().map(bare) {
        let refusal = loop {
            if is_disliked {
                pod = fuller(&GroupResource::named("pods"), &pod);
                for (key, value) in USUAL_LABELS.into_iter().filter(|_| !labels.is_empty()) {
                    pod["metadata"]["labels"][key] = value.into();
                }
            }
            match send(pod.clone(), false).await? {
                Ok(admitted) => return Ok(Ok(admitted)),
                Err(refusal) if is_dislike(&refusal) && !is_disliked => is_disliked = true,
                Err(refusal) => break refusal,
            }
        };
        // A quota or a policy may want resources; nothing else is cured by another shape.
        let may_help = is_dislike(&refusal)
            || matches!(refusal.stage, Stage::Quota | Stage::Policy | Stage::Denied { .. });
        last = Some(refusal);
        if !may_help {
            break;
        }
    }
    if is_disliked && let Ok(copies) = stored::copies(&prober.reader, pods.clone()).await {
        for pod in copies.iter().filter_map(carrying_probe).take(stored::MOST_COPIES) {
            // Fargate may claim it for its labels, which say nothing of the account's Pods.
            if let Ok(admitted) = send(pod, true).await?
                && !injection::runs_on_fargate(&admitted.spec)
            {
                return Ok(Ok(admitted));
            }
        }
    }
    last.map(|refusal| Err(obstacle(refusal))).ok_or_else(name_is_taken)
}

/// The probe Pod is valid, so only a webhook's patch can have made it invalid.
fn is_dislike(refusal: &Refusal) -> bool {
    refusal.may_be_about_the_object() || refusal.stage == Stage::Schema
}

/// A stored Pod may have been injected long ago, so the probe's own container is added, to be read.
fn carrying_probe(copy: &Value) -> Option<Value> {
    let (mut pod, own) = (copy.clone(), builtin::pod_specs().pop()?["containers"][0].take());
    let spec = pod.get_mut("spec")?.as_object_mut()?;
    spec.retain(|field, _| !field.starts_with("serviceAccount"));
    spec.get_mut("containers")?.as_array_mut()?.push(own);
    pod["metadata"]["name"] = format!("{}0", builtin::NAME_PREFIX).into();
    Some(pod)
}

/// A Pod that was admitted, so that the search for one is not repeated.
#[derive(Clone)]
pub struct ProbePod {
    pub write: DryRun,
    pub is_stored: bool,
}

type KnownPod = RefCell<Option<ProbePod>>;

impl ProbePod {
    async fn send(
        &self,
        prober: &Prober,
        through: &Connection,
    ) -> Result<Result<PodSpec, Refusal>, Finding> {
        match prober.dry_run(through, &self.write).await? {
            Answer::Accepted(pod) => Ok(Ok(PodSpec::deserialize(&pod["spec"]).unwrap_or_default())),
            Answer::Refused(refusal) if self.is_stored => Ok(Err(stored::without_quotes(refusal))),
            Answer::Refused(refusal) => Ok(Err(refusal)),
            Answer::Exists => Err(name_is_taken()),
        }
    }
}

fn name_is_taken() -> Finding {
    Finding::new(Cause::NotStable, "the probe Pod's name was taken")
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
            prober.memory::<KnownPod>().take();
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
    let on_every_server = async |pod: ProbePod| {
        let through = async |_: &_, server: &Server, count| {
            repeat(count, async || match pod.send(prober, &server.connection).await? {
                Ok(spec) => accept(&spec).map(|()| None),
                Err(refusal) => Ok(Some(obstacle(refusal))),
            })
            .await
        };
        prober.memory::<KnownPod>().replace(Some(pod.clone()));
        let obstacles = prober.on_every_server(Sampling::of(1), through).await?;
        Ok(obstacles.into_iter().flatten().next())
    };
    if let Some(pod) = prober.memory::<KnownPod>().take() {
        match on_every_server(pod).await {
            // If that Pod is refused now, another may not be.
            Ok(Some(_)) => prober.memory::<KnownPod>().take(),
            outcome => return outcome,
        };
    }
    match admit_pod(prober, namespace, account, labels).await? {
        Ok(admitted) => on_every_server(admitted.pod).await,
        Err(obstacle) => Ok(Some(obstacle)),
    }
}

pub fn credentials(pod: &PodSpec) -> Credentials {
    injection::credentials_of(pod, builtin::CONTAINER)
}

fn obstacle(Refusal { stage, message }: Refusal) -> Unproven {
    let (cause, seen, doubt) = match stage {
        Stage::Rbac => {
            (Cause::ProbeForbidden, "the gate may not dry-run a Pod".into(), Doubt::NoAccess)
        }
        Stage::NoAccount | Stage::NoNamespace => {
            (Cause::AccountMissing, "the ServiceAccount does not exist yet".into(), Doubt::NoAccess)
        }
        Stage::CallFailed { hook } | Stage::Denied { hook, is_error: true } => (
            Cause::ProbeBlocked,
            format!("webhook {hook} fails for the probe Pod"),
            Doubt::Bystander,
        ),
        Stage::BadPatch | Stage::Unknown => {
            (Cause::ProbeBlocked, "admission fails for the probe Pod".into(), Doubt::MadeUpObject)
        }
        Stage::QuotaPending => {
            (Cause::QuotaPending, "a quota is not ready".into(), Doubt::StillToCome)
        }
        Stage::Denied { hook, .. } => {
            (Cause::ProbeRefused, format!("webhook {hook} denies the probe Pod"), Doubt::NoAccess)
        }
        _ => (Cause::ProbeRefused, "policy refuses the probe Pod".into(), Doubt::NoAccess),
    };
    Finding::new(cause, format!("{seen}: {message}")).tolerated(doubt)
}
