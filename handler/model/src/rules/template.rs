//! The Pod that a workload's controller will make from its template.

use serde_json::{Value, json};

use super::items;

/// Each kind that has one, with where it keeps it.
pub const POD_TEMPLATES: [(&str, &str, &str); 7] = [
    ("apps", "Deployment", "/spec/template"),
    ("apps", "StatefulSet", "/spec/template"),
    ("apps", "DaemonSet", "/spec/template"),
    ("apps", "ReplicaSet", "/spec/template"),
    ("", "ReplicationController", "/spec/template"),
    ("batch", "Job", "/spec/template"),
    ("batch", "CronJob", "/spec/jobTemplate/spec/template"),
];

pub fn place_of_template(group: &str, kind: &str) -> Option<&'static str> {
    let mut all = POD_TEMPLATES.iter();
    all.find(|it| it.0 == group && it.1.eq_ignore_ascii_case(kind)).map(|(.., place)| *place)
}

pub fn pod_of(group: &str, kind: &str, workload: &Value) -> Option<Value> {
    let template = workload.pointer(place_of_template(group, kind)?)?;
    let mut spec = template["spec"].as_object()?.clone();
    // A StatefulSet's containers mount volumes that its controller adds.
    let claims = items(&workload["spec"]["volumeClaimTemplates"]).iter().map(|claim| {
        let name = &claim["metadata"]["name"];
        json!({"name": name, "persistentVolumeClaim": {"claimName": name}})
    });
    let volumes: Vec<Value> =
        items(&template["spec"]["volumes"]).iter().cloned().chain(claims).collect();
    spec.extend((!volumes.is_empty()).then(|| ("volumes".to_owned(), volumes.into())));

    let mut metadata = json!({"generateName": "eks-gate-probe-"});
    for field in ["labels", "annotations"] {
        if let Some(given) = template["metadata"].get(field) {
            metadata[field] = given.clone();
        }
    }
    Some(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
}
