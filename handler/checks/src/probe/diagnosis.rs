//! Goes from a stuck object down to whoever knows why: its conditions, then its Pods and their
//! containers and nodes, then Warning events. What may not be read is passed over.

use client::kube::Reader;
use model::rules::endpoints::Service;
use model::rules::pods::UnreadyPod;
use model::rules::stuck::Stuck;
use model::{Cause, Doubt, Finding, Unproven};

/// The `symptom`, led by its cause if one can be found.
pub async fn explain(reader: &Reader, stuck: &Stuck, symptom: Finding) -> Finding {
    let why = reader.explaining(cause_of(reader, stuck, symptom.cause)).await;
    symptom.because(why)
}

/// For a workload that lacks only Pods whose nodes are not ready. Those may never come back.
pub async fn lost_nodes(reader: &Reader, stuck: &Stuck, symptom: &Finding) -> Option<Unproven> {
    let search = async {
        let (short_by, mut stranded) = (stuck.short_by?, Vec::new());
        for pod in reader.unready_pods(&stuck.namespace, &stuck.pods, stuck.size).await {
            match on_lost_node(reader, &pod).await {
                Some(finding) => stranded.push(finding),
                None if pod.is_being_deleted => {}
                None => return None,
            }
        }
        (stranded.len() >= short_by).then(|| stranded.swap_remove(0))
    };
    let why = reader.explaining(search).await?;
    Some(symptom.clone().because(Some(why)).tolerated(Doubt::Unsettled))
}

async fn on_lost_node(reader: &Reader, pod: &UnreadyPod) -> Option<Finding> {
    let name = pod.node.as_deref()?;
    let seen = format!("Pod {} is on node {name}, which is not Ready", pod.name);
    (!reader.node(name).await.ok()??.is_ready).then(|| Finding::new(Cause::NodeNotReady, seen))
}

/// For a Service that has nobody behind it.
pub async fn explain_service(
    reader: &Reader,
    namespace: &str,
    service: &Service,
    symptom: Finding,
) -> Finding {
    let search = async {
        if let Some(why) = among_pods(reader, namespace, &service.selector, symptom.cause).await {
            return Some(why);
        }
        let workloads = reader.workloads(namespace).await.ok()?;
        let workload =
            workloads.iter().find(|it| service.selects(it) && it.rolled_out().is_err())?;
        let stuck = Stuck { pods: String::new(), ..Stuck::from(&**workload) };
        cause_of(reader, &stuck, symptom.cause).await
    };
    let why = reader.explaining(search).await;
    symptom.because(why)
}

/// An event that the gate does not know keeps the symptom's `cause`.
async fn cause_of(reader: &Reader, stuck: &Stuck, cause: Cause) -> Option<Finding> {
    if stuck.complaint.is_some() {
        return stuck.complaint.clone();
    }
    match among_pods(reader, &stuck.namespace, &stuck.pods, cause).await {
        Some(why) => Some(why),
        None => Some(
            reader
                .latest_warning(&stuck.namespace, stuck.events.as_ref()?)
                .await?
                .finding("its", cause),
        ),
    }
}

async fn among_pods(
    reader: &Reader,
    namespace: &str,
    selector: &str,
    cause: Cause,
) -> Option<Finding> {
    if selector.is_empty() {
        return None;
    }
    let unready = reader.unready_pods(namespace, selector, 0).await;
    if let Some(trouble) = unready.iter().find_map(|pod| pod.trouble.clone()) {
        return Some(trouble);
    }
    if let Some(lost) = on_lost_node(reader, unready.first()?).await {
        return Some(lost);
    }
    let pod = unready.iter().find(|pod| !pod.is_being_deleted)?;
    Some(
        reader
            .latest_warning(namespace, &pod.uid)
            .await?
            .finding(&format!("Pod {}'s", pod.name), cause),
    )
}
