//! An operator in a namespace of its name, whose webhook covers that namespace's ConfigMaps.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::script::Script;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Healthy,
    /// It answers, and a new rollout is unfinished.
    Rolling,
    Unregistered,
    NoEndpoints,
    JobFailed,
    /// It answers, and has a CRD that no webhook covers.
    HasCrd,
    /// Only a probe shows the rest.
    Refused,
    RefusedFrom(usize),
    Blocked,
    /// One call in seven is refused.
    Flaky,
    /// It answers, after as long as a webhook may take.
    Slow,
}

#[derive(Clone, Debug)]
pub struct Operator {
    pub name: String,
    pub script: Script<State>,
    pub fails_open: bool,
}

impl Operator {
    pub fn webhook_check(&self) -> Value {
        json!({"Type": "Webhook", "Namespace": self.name, "Service": "webhook"})
    }

    pub fn operator_check(&self) -> Value {
        json!({"Type": "Operator", "Namespace": self.name, "MinWebhooks": 1})
    }

    pub fn manifest_check(&self, objects: usize) -> Value {
        let object = |index| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("c{index}")}});
        let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter((0..objects).map(object))});
        json!({"Type": "Manifest", "Namespace": self.name, "Manifest": list.to_string()})
    }

    pub fn job_check(&self) -> Value {
        json!({"Type": "Resource", "ApiVersion": "batch/v1", "Kind": "Job", "Namespace": self.name, "Name": "webhook"})
    }

    /// Its one object of this resource, if it has any at that time.
    pub(super) fn object(&self, plural: &str, now: f64) -> Option<Value> {
        let (name, history) = (&self.name, self.script.until(now));
        let state = *self.script.at(now);
        let generation = |begins: State| 1 + history.iter().filter(|(_, it)| *it == begins).count();
        let labels = json!({"app": "webhook"});
        let mut object = match plural {
            "namespaces" => {
                json!({"metadata": {"name": name, "labels": {"kubernetes.io/metadata.name": name}}})
            }
            "validatingwebhookconfigurations" if state != State::Unregistered => json!({
                "metadata": {"name": name, "generation": generation(State::Unregistered)},
                "webhooks": [{
                    "name": name,
                    "failurePolicy": if self.fails_open { "Ignore" } else { "Fail" },
                    "clientConfig": {
                        "service": {"namespace": name, "name": "webhook"},
                        "caBundle": STANDARD.encode("-----BEGIN CERTIFICATE-----"),
                    },
                    "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
                    "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
                }],
            }),
            "customresourcedefinitions" if state == State::HasCrd => json!({
                "metadata": {"name": format!("widgets.{name}.example")},
                "spec": {
                    "group": format!("{name}.example"), "scope": "Cluster", "versions": [],
                    "names": {"plural": "widgets", "kind": "Widget"},
                },
            }),
            "services" => json!({"spec": {"selector": labels, "ports": [{"port": 443}]}}),
            "endpointslices" => json!({
                "metadata": {"labels": {"kubernetes.io/service-name": "webhook"}},
                "ports": [{"name": "", "port": 9443}],
                "endpoints": [{"addresses": ["pod"], "conditions": {"ready": state != State::NoEndpoints}}],
            }),
            "deployments" => json!({
                "metadata": {"generation": generation(State::Rolling)},
                "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}},
                "status": {
                    "observedGeneration": generation(State::Rolling),
                    "replicas": if state == State::Rolling { 2 } else { 1 },
                    "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
                },
            }),
            "jobs" => json!({"status": {"conditions": [
                {"type": "Complete", "status": if state == State::Healthy { "True" } else { "False" }},
                {"type": "Failed", "status": if state == State::JobFailed { "True" } else { "False" }},
            ]}}),
            _ => return None,
        };
        let metadata = &mut object["metadata"];
        if metadata["name"].is_null() {
            (metadata["name"], metadata["namespace"]) = (json!("webhook"), json!(name));
        }
        metadata["uid"] = json!(format!("{name}-{plural}"));
        Some(object)
    }
}
