//! Manifests and patches. Each runs kubectl once, with the arguments that CDK's handler gives it.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::controllers::{Controller, release};
use super::request::Request;
use super::resources::World;
use super::template::is_literal;
use crate::Rollout;
use crate::cluster::{pod, workload};

impl World<'_> {
    pub(super) async fn manifest(&mut self, request: &Request<'_>) -> Result<()> {
        is_literal(&request.properties)?;
        let mut objects: Vec<Value> = serde_json::from_str(request.text("Manifest"))?;
        // No controller here would finish deleting a namespace, so namespaces stay.
        for namespace in objects.extract_if(.., |object| object["kind"] == "Namespace") {
            let name = namespace["metadata"]["name"].as_str().unwrap_or_default();
            self.scenario.add_namespace(name).await?;
        }
        if objects.is_empty() {
            return Ok(());
        }
        let verb: &[&str] = match (request.kind, request.text("PruneLabel")) {
            ("Delete", _) => &["delete", "--ignore-not-found", "--wait=false"],
            ("Create", _) if request.properties["Overwrite"] != true => {
                &["create", "--save-config"]
            }
            ("Create", _) | (_, "") => &["apply"],
            (_, label) => &["apply", "--prune", "-l", label],
        };
        let text: String = objects.iter().map(Value::to_string).collect();
        let kubectl = self.scenario.kubectl(verb)?.args(["-f", "-"]).stdin(text);
        let output = kubectl.output().await?;
        // The handler only logs a failed delete.
        ensure!(output.code == Some(0) || request.is_delete(), "{}", output.stderr);
        for object in &objects {
            self.follow(request, object).await?;
        }
        self.access.follow_aws_auth().await
    }

    pub(super) async fn patch(&self, request: &Request<'_>) -> Result<()> {
        let (target, namespace) = (request.text("ResourceName"), request.text("ResourceNamespace"));
        let patch = if request.is_delete() { "RestorePatchJson" } else { "ApplyPatchJson" };
        let kubectl = self.scenario.kubectl(&["patch", target, "-n", namespace])?;
        let kubectl =
            kubectl.args(["-p", request.text(patch), "--type", request.text("PatchType")]);
        let output = kubectl.output().await?;
        ensure!(output.code == Some(0), "{}", output.stderr);
        if let Some(name) = target.strip_prefix("deployment/") {
            self.finish_rollout(namespace, name).await?;
        }
        Ok(())
    }

    /// What the cluster does once kubectl has sent an object.
    async fn follow(&mut self, request: &Request<'_>, object: &Value) -> Result<()> {
        let kube = &self.scenario.kube;
        let account = object["spec"]["template"]["spec"]["serviceAccountName"].as_str();
        match (object["kind"].as_str().unwrap_or_default(), request.is_delete()) {
            // kubectl waits for the finalizers of what it deletes itself.
            ("Service", true) if self.runs_controller(Controller::LoadBalancers) => {
                release(kube, object).await?
            }
            ("Deployment", false) => {
                kube.set_rollout(object, Rollout::Unavailable).await?;
                let mut pod = pod("app", account.unwrap_or("default"));
                pod["metadata"]["namespace"] = object["metadata"]["namespace"].clone();
                self.pods = self.scenario.create_on_every_replica(&pod).await?;
            }
            ("Secret", false) if object["metadata"]["namespace"] == "podinfo" => {
                self.finish_rollout("podinfo", "podinfo").await?
            }
            _ => {}
        }
        Ok(())
    }

    async fn finish_rollout(&self, namespace: &str, name: &str) -> Result<()> {
        let mut deployment = workload("Deployment", name);
        deployment["metadata"]["namespace"] = namespace.into();
        self.scenario.kube.set_rollout(&deployment, Rollout::Finished).await
    }
}
