//! Stand-ins for the examples' charts. Like Helm without `--wait`, they return before anything works.

use anyhow::{Result, bail, ensure};
use futures::future::try_join_all;
use sandbox::cluster::{pod, workload};
use sandbox::{Backend, Readiness, Rollout, Scenario, WebhookFault, eventually};
use serde_json::{Value, json};

use super::resources::Request;

const GROUP: &str = "external-secrets.io";
const NAMESPACE: &str = "external-secrets";
const SERVICE: &str = "external-secrets-webhook";
const KINDS: [(&str, &str); 2] =
    [("ClusterSecretStore", "Cluster"), ("ExternalSecret", "Namespaced")];

pub struct Charts<'a> {
    /// The Pods of external-dns, as each API server admitted them.
    pub pods: Vec<Value>,
    scenario: &'a Scenario,
    webhook: Option<Backend>,
    fault: Option<WebhookFault>,
}

impl<'a> Charts<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        Self { pods: Vec::new(), scenario, webhook: None, fault: None }
    }

    /// What a gate should now find.
    pub fn trouble(&self) -> Option<&'static str> {
        self.fault.map(|fault| match fault {
            WebhookFault::NoEndpoints => "no-endpoints",
            _ => "ca-mismatch",
        })
    }

    pub async fn handle(&mut self, request: &Request<'_>) -> Result<()> {
        let (kube, namespace) = (&self.scenario.kube, request.text("Namespace"));
        self.scenario.add_namespace(namespace).await?;
        match (request.text("Chart"), request.kind) {
            ("external-secrets", "Create") => self.install_operator(request).await,
            ("external-secrets", "Update") => self.replace_ca(request).await,
            ("external-secrets", _) => {
                (self.webhook, self.fault) = (None, None);
                kube.delete(&configuration("")).await?;
                for object in operator_objects(9443) {
                    kube.delete(&object).await?;
                }
                Ok(())
            }
            ("podinfo", _) => {
                // It never becomes ready, since nothing here makes its Secret.
                let application = owned_by("podinfo", workload("Deployment", "podinfo"));
                if request.is_delete() {
                    return kube.delete(&application).await;
                }
                kube.apply(&application).await?;
                kube.set_rollout(&application, Rollout::Unavailable).await
            }
            ("external-dns", "Delete") => Ok(()),
            ("external-dns", _) => {
                let values: Value = serde_json::from_str(request.text("Values"))?;
                let account = values["serviceAccount"]["name"].as_str().unwrap_or_default();
                let mut pod = pod("external-dns", account);
                pod["metadata"]["namespace"] = namespace.into();
                self.pods = self.scenario.create_on_every_replica(&pod).await?;
                Ok(())
            }
            (chart, _) => bail!("there is no stand-in for the chart {chart}"),
        }
    }

    /// The Pod becomes ready and the CA is injected. The API servers hear of it in their own time.
    pub async fn settle(&mut self) -> Result<()> {
        let Some(webhook) = self.fault.take().and(self.webhook.as_ref()) else { return Ok(()) };
        self.scenario.kube.apply(&configuration(&webhook.ca.bundle())).await?;
        webhook.set_readiness(Readiness::Ready).await?;
        self.scenario.kube.set_rollout(&deployment(), Rollout::Finished).await
    }

    /// Whether each API server admits a store at the first try.
    pub async fn admits_a_store(&self) -> Result<()> {
        let store = store();
        try_join_all(self.scenario.replicas.iter().map(|it| it.dry_run(&store))).await.map(drop)
    }

    async fn install_operator(&mut self, request: &Request<'_>) -> Result<()> {
        let (kube, port) = (&self.scenario.kube, webhook_port(request)?);
        for object in operator_objects(port) {
            kube.apply(&object).await?;
        }
        kube.set_rollout(&deployment(), Rollout::Unavailable).await?;
        let webhook = Backend::start(self.scenario, NAMESPACE, SERVICE, &[("https", port)]).await?;
        webhook.set_readiness(Readiness::NotReady).await?;
        kube.apply(&configuration(&webhook.ca.bundle())).await?;
        self.webhook = Some(webhook);
        self.await_fault(WebhookFault::NoEndpoints).await
    }

    /// A new Pod serves a certificate of a new authority, which the configuration does not name yet.
    async fn replace_ca(&mut self, request: &Request<'_>) -> Result<()> {
        let ports = [("https", webhook_port(request)?)];
        let new = Backend::start(self.scenario, NAMESPACE, SERVICE, &ports).await?;
        if let Some(old) = self.webhook.replace(new) {
            old.disconnect();
        }
        self.await_fault(WebhookFault::CaMismatch).await
    }

    async fn await_fault(&mut self, fault: WebhookFault) -> Result<()> {
        self.fault = Some(fault);
        let symptom = fault.symptom().unwrap_or_default();
        for replica in &self.scenario.replicas {
            eventually(symptom, || async {
                let outcome = replica.dry_run(&store()).await.map_err(|error| error.to_string());
                self.webhook.iter().for_each(Backend::disconnect);
                ensure!(outcome.as_ref().is_err_and(|it| it.contains(symptom)), "{outcome:?}");
                Ok(())
            })
            .await?;
        }
        Ok(())
    }
}

fn webhook_port(request: &Request) -> Result<u16> {
    let values: Value = serde_json::from_str(request.text("Values"))?;
    Ok(serde_json::from_value(values["webhook"]["port"].clone())?)
}

fn store() -> Value {
    json!({
        "apiVersion": format!("{GROUP}/v1"), "kind": "ClusterSecretStore",
        "metadata": {"name": "canary"}, "spec": {"provider": {}},
    })
}

/// Each chart here has a namespace of its release's name.
fn owned_by(release: &str, mut object: Value) -> Value {
    object["metadata"]["namespace"] = release.into();
    object["metadata"]["annotations"] =
        json!({"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": release});
    object
}

fn deployment() -> Value {
    owned_by(NAMESPACE, workload("Deployment", SERVICE))
}

fn operator_objects(port: u16) -> Vec<Value> {
    let service = json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": SERVICE},
        "spec": {"selector": {"app": SERVICE}, "ports": [{"name": "https", "port": 443, "targetPort": port}]},
    });
    let crds = KINDS.map(|(kind, scope)| {
        let spec = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{}.{GROUP}", plural(kind))},
            "spec": {
                "group": GROUP, "scope": scope, "names": {"kind": kind, "plural": plural(kind)},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        })
    });
    [owned_by(NAMESPACE, service), deployment()].into_iter().chain(crds).collect()
}

fn configuration(ca_bundle: &str) -> Value {
    let webhooks = KINDS.map(|(kind, _)| {
        let service = json!({"namespace": NAMESPACE, "name": SERVICE, "path": format!("/{}", plural(kind))});
        json!({
            "name": format!("validate.{}.{GROUP}", kind.to_lowercase()),
            "clientConfig": {"service": service, "caBundle": ca_bundle},
            "rules": [{"operations": ["CREATE", "UPDATE", "DELETE"], "apiGroups": [GROUP], "apiVersions": ["v1"], "resources": [plural(kind)]}],
            "sideEffects": "None", "admissionReviewVersions": ["v1"],
        })
    });
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "external-secrets"}, "webhooks": webhooks,
    })
}

fn plural(kind: &str) -> String {
    format!("{}s", kind.to_lowercase())
}
