//! What the API servers have stored of an operator at some time.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::operator::{Operator, State, users_object};

impl Operator {
    /// Its one object of this resource, if it has any at that time.
    pub(super) fn object(&self, plural: &str, now: f64) -> Option<Value> {
        let (name, state) = (&self.name, *self.script.at(now));
        let is_registered = state != State::Unregistered;
        let mut object = match plural {
            "namespaces" if state != State::NoNamespace => {
                json!({"metadata": {"name": name, "labels": {"kubernetes.io/metadata.name": name}}})
            }
            "mutatingwebhookconfigurations" if is_registered && self.is_mutating() => {
                self.configuration(now)
            }
            "validatingwebhookconfigurations" if is_registered && !self.is_mutating() => {
                self.configuration(now)
            }
            "customresourcedefinitions"
                if matches!(state, State::HasCrd | State::DeadConverter)
                    || (self.has_crd && is_registered) =>
            {
                self.definition(now)
            }
            "configmaps" if self.has_stored_object => users_object("webhook"),
            "services" => {
                json!({"spec": {"selector": {"app": "webhook"}, "ports": [{"port": 443}]}})
            }
            "endpointslices" => self.slice(now),
            "deployments" => self.deployment(now),
            "jobs" => json!({"status": {"conditions": [
                {"type": "Complete", "status": if state == State::Healthy { "True" } else { "False" }},
                {"type": "Failed", "status": if state == State::JobFailed { "True" } else { "False" }},
            ]}}),
            _ => return None,
        };
        let metadata = &mut object["metadata"];
        if metadata["name"].is_null() || metadata["name"] == "webhook" {
            (metadata["name"], metadata["namespace"]) = (json!("webhook"), json!(name));
        }
        metadata["uid"] = json!(format!("{name}-{plural}"));
        Some(object)
    }

    /// How often it has come to be in this state.
    fn times(&self, state: State, now: f64) -> u64 {
        self.script.until(now).iter().filter(|(_, it)| *it == state).count() as u64
    }

    fn client_config(&self, service: &str) -> Value {
        json!({
            "service": {"namespace": self.name, "name": service},
            "caBundle": STANDARD.encode("-----BEGIN CERTIFICATE-----"),
        })
    }

    fn configuration(&self, now: f64) -> Value {
        json!({
            "metadata": {"name": self.name, "generation": 1 + self.times(State::Unregistered, now)},
            "webhooks": [{
                "name": self.name,
                "failurePolicy": if self.fails_open { "Ignore" } else { "Fail" },
                "clientConfig": self.client_config("webhook"),
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.name}},
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
            }],
        })
    }

    fn definition(&self, now: f64) -> Value {
        let has_converter = *self.script.at(now) == State::DeadConverter;
        let generation = 1 + 2 * self.times(State::DeadConverter, now) - u64::from(has_converter);
        let version =
            |name, served| json!({"name": name, "served": served, "storage": name == "v1"});
        let converter = json!({"webhook": {"clientConfig": self.client_config("converter")}});
        json!({
            "metadata": {
                "name": format!("widgets.{}.example", self.name),
                "generation": generation, "resourceVersion": generation.to_string(),
            },
            "spec": {
                "group": format!("{}.example", self.name), "scope": "Cluster",
                "names": {"plural": "widgets", "kind": "Widget"},
                "versions": [version("v1", true), version("v2", has_converter)],
                "conversion": has_converter.then_some(converter),
            },
            "status": {"conditions": [{"type": "Established", "status": "True"}]},
        })
    }

    fn slice(&self, now: f64) -> Value {
        let (moves, is_ready) = (self.moves(now), *self.script.at(now) != State::NoEndpoints);
        let endpoint = |pod: u64, conditions| json!({"addresses": [format!("pod-{pod}")], "conditions": conditions});
        let mut endpoints = vec![endpoint(moves.div_ceil(2), json!({"ready": is_ready}))];
        if moves % 2 == 1 {
            endpoints.push(endpoint(moves / 2, json!({"ready": false, "terminating": true})));
        }
        json!({
            "metadata": {"labels": {"kubernetes.io/service-name": "webhook"}},
            "ports": [{"name": "", "port": 9443}],
            "endpoints": endpoints,
        })
    }

    fn deployment(&self, now: f64) -> Value {
        let (state, moves, labels) =
            (*self.script.at(now), self.moves(now), json!({"app": "webhook"}));
        let (version, [before, wanted]) =
            (self.times(State::Rolling, now), [moves / 2, moves.div_ceil(2)].map(|it| 1 + it % 3));
        let ready = if state == State::NoEndpoints { 0 } else { before.min(wanted) };
        let generation = 1 + version + moves.div_ceil(2);
        let template = json!({"metadata": {"labels": labels, "annotations": {"version": version.to_string()}}});
        json!({
            "metadata": {"generation": generation},
            "spec": {"replicas": wanted, "selector": {"matchLabels": labels}, "template": template},
            "status": {
                "observedGeneration": generation,
                "replicas": wanted + u64::from(state == State::Rolling),
                "updatedReplicas": wanted, "readyReplicas": ready, "availableReplicas": ready,
            },
        })
    }
}
