//! Why Pods are not becoming ready.

use serde_json::Value;

use super::{items, status, text};
use crate::model::{Cause, Finding};

/// The first Pod that is stuck for a reason that its status names.
pub fn diagnose(pods: &[Value]) -> Option<Finding> {
    let mut living = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    living.find_map(|pod| {
        let (cause, trouble) = stuck_container(pod).or_else(|| unscheduled(pod))?;
        Some(Finding::new(cause, format!("Pod {} {trouble}", text(&pod["metadata"]["name"]))))
    })
}

fn stuck_container(pod: &Value) -> Option<(Cause, String)> {
    let lists = ["initContainerStatuses", "containerStatuses"];
    lists.into_iter().flat_map(|list| items(&pod["status"][list])).find_map(|container| {
        let waiting = &container["state"]["waiting"];
        let (name, reason) = (text(&container["name"]), text(&waiting["reason"]));
        match reason {
            "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
                let image = text(&container["image"]);
                Some((Cause::ImagePull, format!("cannot pull image {image} ({reason})")))
            }
            "CrashLoopBackOff" => {
                let last = &container["lastState"]["terminated"];
                let ending = last["exitCode"].as_i64().map_or(String::new(), |code| {
                    format!(", last exit code {code} {}", text(&last["reason"]))
                });
                let trouble = format!("keeps crashing in container {name} ({reason}{ending})");
                Some((Cause::CrashLoop, trouble))
            }
            "CreateContainerConfigError" => {
                let why = text(&waiting["message"]);
                Some((Cause::ContainerConfig, format!("cannot start container {name}: {why}")))
            }
            _ => None,
        }
    })
}

fn unscheduled(pod: &Value) -> Option<(Cause, String)> {
    let scheduled = status::condition(pod, "PodScheduled").filter(|c| c["status"] == "False")?;
    let why = text(&scheduled["message"]);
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
            assert_eq!(diagnose(&[pod]).map(|finding| finding.cause), cause, "{status}");
        }
    }
}
