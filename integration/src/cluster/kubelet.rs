//! Stands in for one node's kubelet. It runs nothing: a Pod's image says what becomes of it.

use anyhow::Result;
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::{Value, json};

use super::{Kube, Route, Tunnel, pod_address};
use crate::support::background::Task;

pub const MISSING_IMAGE: &str = "example.com/missing:1";
pub const CRASHING_IMAGE: &str = "example.com/crashing:1";
/// It runs, and fails its readiness probe.
pub const UNREADY_IMAGE: &str = "example.com/unready:1";
/// An annotation with the loopback port that the Pod's first port leads to.
pub const SERVES_ON: &str = "sandbox/serves-on";

const NODE: &str = "node";

pub(super) async fn start(kube: Kube, tunnel: Tunnel) -> Result<Task> {
    let room = json!({"cpu": "8", "memory": "32Gi", "pods": "500"});
    let status = json!({"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]});
    let node =
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE}, "status": status});
    kube.create(&node).await?;
    // Admission taints a new node, and the controller that would lift that is not running.
    kube.patch(&kube.path_of(&node).await?, &json!({"spec": {"taints": null}})).await?;

    let own = watcher::Config::default().fields(&format!("spec.nodeName={NODE}"));
    let pods = watcher(kube::Api::<Pod>::all(kube.client()), own).default_backoff();
    Ok(Task::spawn(async move {
        let mut pods = std::pin::pin!(pods.applied_objects());
        while let Some(pod) = pods.next().await {
            // A Pod that has changed meanwhile is refused, and comes round again.
            if let Ok(pod) = pod {
                let _ = sync(&kube, &tunnel, &json!(pod)).await;
            }
        }
    }))
}

async fn sync(kube: &Kube, tunnel: &Tunnel, pod: &Value) -> Result<()> {
    let (path, metadata) = (kube.path_of(pod).await?, &pod["metadata"]);
    if !metadata["deletionTimestamp"].is_null() {
        return kube.delete_path(&format!("{path}?gracePeriodSeconds=0")).await;
    }
    if !pod["status"]["podIP"].is_null() {
        return Ok(());
    }
    let (address, container) = (pod_address(), &pod["spec"]["containers"][0]);
    if let Some(port) = metadata["annotations"][SERVES_ON].as_str() {
        let target = format!("{address}:{}", container["ports"][0]["containerPort"]);
        tunnel.route(&target, Route::To(port.parse()?));
    }
    let mut status = status(container, pod["spec"]["restartPolicy"] == "Never");
    (status["podIP"], status["podIPs"]) = (json!(address), json!([{"ip": address}]));
    let seen = json!({"resourceVersion": metadata["resourceVersion"]});
    kube.patch(&format!("{path}/status"), &json!({"metadata": seen, "status": status})).await?;
    if container["image"] == UNREADY_IMAGE {
        kube.warn(
            pod,
            "Unhealthy",
            "Readiness probe failed: HTTP probe failed with statuscode: 503",
        )
        .await?;
    }
    Ok(())
}

fn status(container: &Value, runs_once: bool) -> Value {
    let waiting = |reason, message| json!({"waiting": {"reason": reason, "message": message}});
    let ended = |code, reason| json!({"terminated": {"exitCode": code, "reason": reason}});
    let image = container["image"].as_str().unwrap_or_default();
    let (phase, state, last_state) = match (image, runs_once) {
        (MISSING_IMAGE, _) => {
            ("Pending", waiting("ImagePullBackOff", "Back-off pulling image"), json!({}))
        }
        (CRASHING_IMAGE, false) => {
            ("Running", waiting("CrashLoopBackOff", "back-off 40s"), ended(3, "Error"))
        }
        (CRASHING_IMAGE, true) => ("Failed", ended(3, "Error"), json!({})),
        (UNREADY_IMAGE, _) | (_, false) => ("Running", json!({"running": {}}), json!({})),
        (_, true) => ("Succeeded", ended(0, "Completed"), json!({})),
    };
    let is_ready = !state["running"].is_null() && image != UNREADY_IMAGE;
    let ready = if is_ready { "True" } else { "False" };
    json!({
        "phase": phase,
        "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": jiff::Timestamp::now().to_string()}],
        "containerStatuses": [{
            "name": container["name"], "image": image, "imageID": "", "restartCount": 0,
            "ready": is_ready, "state": state, "lastState": last_state,
        }],
    })
}

impl Kube {
    /// Records a Warning event about a stored object, as its controller would.
    pub async fn warn(&self, object: &Value, reason: &str, message: &str) -> Result<()> {
        let (metadata, now) = (&object["metadata"], jiff::Timestamp::now().to_string());
        let event = json!({
            "apiVersion": "v1", "kind": "Event", "type": "Warning", "reason": reason, "message": message,
            "metadata": {"namespace": metadata["namespace"], "generateName": "warning-"}, "lastTimestamp": now,
            "involvedObject": {
                "apiVersion": object["apiVersion"], "kind": object["kind"],
                "namespace": metadata["namespace"], "name": metadata["name"], "uid": metadata["uid"],
            },
        });
        self.create(&event).await.map(drop)
    }
}
