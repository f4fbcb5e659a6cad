//! A rendered chart, installed as Helm and the operator's own controllers would leave it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, ensure};
use sandbox::support::pki::Ca;
use sandbox::{Backend, Result, Rollout, Scenario};
use serde_json::{Value, json};

/// The kinds that matter to the gate. Webhooks come last, or they would see the rest go in.
const INSTALL_ORDER: [&str; 8] = [
    "CustomResourceDefinition",
    "Service",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "APIService",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];
/// For a Service that names its target port. No Pod runs, so any number will do.
const NAMED_PORT: u16 = 9443;

#[derive(Clone)]
pub struct Chart {
    pub namespace: String,
    pub release: String,
    /// Where Helm keeps the release. A chart's `namespaceOverride` makes that another than its objects'.
    pub home: Option<String>,
    objects: Vec<Value>,
    /// The names of the Services that the API server calls.
    called: BTreeSet<String>,
}

impl Chart {
    /// The file's name is the release. The namespace is the one that its webhooks point into.
    pub fn read(file: &Path) -> Result<Self> {
        let options = serde_saphyr::options! { budget: None, strict_booleans: true };
        let mut objects: Vec<Value> =
            serde_saphyr::from_multiple_with_options(&std::fs::read_to_string(file)?, options)?;
        let position =
            |object: &Value| INSTALL_ORDER.iter().position(|kind| object["kind"] == *kind);
        objects.retain(|object| position(object).is_some());
        objects.sort_by_key(position);

        let targets: Vec<Value> = objects
            .iter_mut()
            .flat_map(client_configs)
            .map(|client| client["service"].clone())
            .collect();
        let namespace = targets.iter().find_map(|target| target["namespace"].as_str());
        Ok(Self {
            namespace: namespace
                .context("no webhook or APIService points at a Service")?
                .to_owned(),
            release: file.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            called: targets
                .iter()
                .filter_map(|target| target["name"].as_str())
                .map(str::to_owned)
                .collect(),
            home: None,
            objects,
        })
    }

    /// The part of it that has these kinds.
    pub fn only(&self, kinds: &[&str]) -> Self {
        let mut part = self.clone();
        part.objects.retain(|object| kinds.iter().any(|kind| object["kind"] == *kind));
        part.called.retain(|_| kinds.contains(&"Service"));
        part
    }

    /// Its objects, as they are installed.
    pub fn objects(&self, ca: &Ca) -> Vec<Value> {
        let mut objects = self.objects.clone();
        objects.iter_mut().for_each(|object| self.complete(object, ca));
        objects
    }

    pub fn admission_paths(&self) -> BTreeSet<String> {
        let hooks = self.objects.iter().flat_map(|object| object["webhooks"].as_array()).flatten();
        hooks
            .map(|hook| hook["clientConfig"]["service"]["path"].as_str().unwrap_or("/").to_owned())
            .collect()
    }

    /// Gives a stand-in server for each Service that is called, by the Service's name.
    pub async fn install(&self, scenario: &Scenario, ca: &Ca) -> Result<BTreeMap<String, Backend>> {
        scenario.add_namespace(&self.namespace).await?;
        let mut backends = BTreeMap::new();
        for object in self.objects(ca) {
            let name = object["metadata"]["name"].as_str().unwrap_or_default().to_owned();
            let kind = object["kind"].as_str().unwrap_or_default().to_owned();
            scenario.kube.apply(&object).await.with_context(|| format!("{kind} {name}"))?;

            if kind == "Service" && self.called.contains(&name) {
                let ports = ports(&object);
                let backend =
                    Backend::start_with_ca(scenario, &self.namespace, &name, &ports, ca.clone());
                backends.insert(name.clone(), backend.await?);
            } else if object["spec"]["template"].is_object() {
                scenario.kube.set_rollout(&object, Rollout::Finished).await?;
            }
        }
        ensure!(
            backends.len() == self.called.len(),
            "the chart lacks one of the Services {:?}",
            self.called
        );
        Ok(backends)
    }

    /// Adds what is not in a rendering: the namespace, the CA, and Helm's annotations. Helm puts none
    /// on the CRDs of a chart's crds/ folder.
    fn complete(&self, object: &mut Value, ca: &Ca) {
        for client in client_configs(object).filter(|client| client["service"].is_object()) {
            client["caBundle"] = ca.bundle().into();
            client.as_object_mut().map(|fields| fields.remove("insecureSkipTLSVerify"));
        }
        if object["kind"] == "Service" || object["spec"]["template"].is_object() {
            object["metadata"]["namespace"] = json!(self.namespace);
        }
        if object["kind"] != "CustomResourceDefinition" {
            let (metadata, home) =
                (&mut object["metadata"], self.home.as_ref().unwrap_or(&self.namespace));
            metadata["annotations"]["meta.helm.sh/release-name"] = json!(self.release);
            metadata["annotations"]["meta.helm.sh/release-namespace"] = json!(home);
            metadata["labels"]["app.kubernetes.io/managed-by"] = json!("Helm");
        }
    }
}

/// Each place where the object has a `service` and a `caBundle`.
fn client_configs(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    let found: Vec<&mut Value> = if object["kind"] == "APIService" {
        object.get_mut("spec").into_iter().collect()
    } else if object["webhooks"].is_array() {
        object["webhooks"]
            .as_array_mut()
            .into_iter()
            .flatten()
            .map(|hook| &mut hook["clientConfig"])
            .collect()
    } else {
        object.pointer_mut("/spec/conversion/webhook/clientConfig").into_iter().collect()
    };
    found.into_iter()
}

fn ports(service: &Value) -> Vec<(&str, u16)> {
    let listed = service["spec"]["ports"].as_array().into_iter().flatten();
    let named = listed.map(|port| {
        let target = port.get("targetPort").unwrap_or(&port["port"]).as_u64();
        (
            port["name"].as_str().unwrap_or_default(),
            target.and_then(|port| port.try_into().ok()).unwrap_or(NAMED_PORT),
        )
    });
    named.collect()
}
