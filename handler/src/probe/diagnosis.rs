//! Goes from a stuck object down to whoever knows why: its conditions, then its Pods and their
//! containers, then Warning events. What may not be read is passed over.

use crate::kube::Reader;
use crate::model::{Cause, Finding};
use crate::rules::endpoints::Service;
use crate::rules::rollout::Workload;
use crate::rules::stuck::Stuck;

/// The `symptom`, led by its cause if one can be found.
pub async fn explain(reader: &Reader, stuck: &Stuck, symptom: Finding) -> Finding {
    let why = reader.explaining(cause_of(reader, stuck, symptom.cause)).await;
    symptom.because(why)
}

pub async fn rolled_out(reader: &Reader, workload: &Workload) -> Result<(), Finding> {
    let Err(symptom) = workload.rolled_out() else { return Ok(()) };
    Err(explain(reader, &workload.into(), symptom).await)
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
    let unready = reader.unready_pods(namespace, selector).await;
    if let Some(trouble) = unready.iter().find_map(|pod| pod.trouble.clone()) {
        return Some(trouble);
    }
    let pod = unready.first()?;
    Some(
        reader
            .latest_warning(namespace, &pod.uid)
            .await?
            .finding(&format!("Pod {}'s", pod.name), cause),
    )
}
