//! Why Pods are not becoming ready.

use k8s_openapi::api::core::v1::{Pod, PodStatus};

use crate::model::{Cause, Finding};

/// Why the Pod is stuck, if its status names a reason.
pub fn diagnose(pod: &Pod) -> Option<Finding> {
    let status = pod.status.as_ref().filter(|_| pod.metadata.deletion_timestamp.is_none())?;
    let (cause, trouble) = stuck_container(status).or_else(|| unscheduled(status))?;
    Some(Finding::new(cause, format!("Pod {} {trouble}", pod.metadata.name.as_deref()?)))
}

fn stuck_container(status: &PodStatus) -> Option<(Cause, String)> {
    let lists = [&status.init_container_statuses, &status.container_statuses];
    lists.into_iter().flatten().flatten().find_map(|container| {
        let waiting = container.state.as_ref()?.waiting.as_ref()?;
        let (name, reason) = (&container.name, waiting.reason.as_deref()?);
        match reason {
            "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => Some(
                (Cause::ImagePull, format!("cannot pull image {} ({reason})", container.image)),
            ),
            "CrashLoopBackOff" => {
                let last = container.last_state.as_ref().and_then(|last| last.terminated.as_ref());
                let ending = last.map_or(String::new(), |last| {
                    let why = last.reason.as_deref().unwrap_or_default();
                    format!(", last exit code {} {why}", last.exit_code)
                });
                let trouble = format!("keeps crashing in container {name} ({reason}{ending})");
                Some((Cause::CrashLoop, trouble))
            }
            "CreateContainerConfigError" => {
                let why = waiting.message.as_deref().unwrap_or_default();
                Some((Cause::ContainerConfig, format!("cannot start container {name}: {why}")))
            }
            _ => None,
        }
    })
}

fn unscheduled(status: &PodStatus) -> Option<(Cause, String)> {
    let mut conditions = status.conditions.iter().flatten();
    let refusal = conditions.find(|it| it.type_ == "PodScheduled" && it.status == "False")?;
    let why = refusal.message.as_deref().unwrap_or_default();
    // A Pod that no profile claimed goes to the default scheduler, which finds only tainted
    // Fargate nodes. With no nodes at all, either kind of capacity could be what is missing.
    let lacks_profile = why.contains("eks.amazonaws.com/compute-type: fargate")
        || why.to_lowercase().contains("fargate profile");
    Some(if lacks_profile {
        (Cause::NoFargateProfile, format!("matches no Fargate profile: {why}"))
    } else if why.contains("no nodes available") {
        (Cause::Unschedulable, format!("has neither a node nor a Fargate profile: {why}"))
    } else {
        (Cause::Unschedulable, format!("is unschedulable: {why}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::yaml;

    #[test]
    fn a_stuck_pod_names_its_cause() {
        let waiting = |list: &str, reason: &str| {
            format!("{list}: [{{name: c, image: i, state: {{waiting: {{reason: {reason}}}}}}}]")
        };
        let pending = |why: &str| {
            format!("conditions: [{{type: PodScheduled, status: 'False', message: '{why}'}}]")
        };
        let tainted = "2 node(s) had untolerated taint {eks.amazonaws.com/compute-type: fargate}";
        for (status, cause) in [
            (waiting("containerStatuses", "ImagePullBackOff"), Some(Cause::ImagePull)),
            (waiting("initContainerStatuses", "CrashLoopBackOff"), Some(Cause::CrashLoop)),
            (
                waiting("containerStatuses", "CreateContainerConfigError"),
                Some(Cause::ContainerConfig),
            ),
            (waiting("containerStatuses", "ContainerCreating"), None),
            (pending("0/3 nodes are available: 3 Insufficient cpu."), Some(Cause::Unschedulable)),
            (pending(tainted), Some(Cause::NoFargateProfile)),
        ] {
            let pod = yaml(&format!("{{metadata: {{name: p}}, status: {{{status}}}}}"));
            assert_eq!(diagnose(&pod).map(|finding| finding.cause), cause, "{status}");
        }
    }
}
