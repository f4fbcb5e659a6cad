//! What a staged operator installs, and the ways to vary it.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Answer, Operator, WebhookFault};
use crate::Scenario;
use crate::cluster::workload;

/// Unless varied: a Helm release with one Deployment, one Service, a `Widget` CRD, and a validating webhook that
/// fails closed and covers Widgets in the scenario's namespace.
pub struct OperatorBuilder<'a> {
    scenario: &'a Scenario,
    pub(super) chart: Chart,
    answer: Answer,
}

#[derive(Clone)]
pub(super) struct Chart {
    pub name: String,
    pub namespace: String,
    pub release: Option<String>,
    pub port: u16,
    pub conversion: bool,
    pub api_service: bool,
    pub registered: bool,
    mutating: bool,
    /// Fields that replace the webhook's usual ones.
    webhook: Value,
    schema: Value,
    sample: Option<Value>,
}

impl<'a> OperatorBuilder<'a> {
    pub(crate) fn new(scenario: &'a Scenario, name: &str) -> Self {
        let spec = json!({"type": "object", "required": ["size"], "properties": {"size": {"type": "integer", "minimum": 1}}});
        let chart = Chart {
            name: name.to_owned(),
            namespace: scenario.namespace.clone(),
            release: Some(name.to_owned()),
            port: 9443,
            conversion: false,
            api_service: false,
            registered: true,
            mutating: false,
            webhook: json!({}),
            schema: json!({"type": "object", "required": ["spec"], "properties": {"spec": spec}}),
            sample: None,
        };
        Self { scenario, chart, answer: Answer::Allow }
    }

    /// Sets any field of the webhook, such as `objectSelector` or `matchConditions`.
    pub fn webhook(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.chart.webhook[field] = value.into();
        self
    }

    pub fn fail_open(self) -> Self {
        self.webhook("failurePolicy", "Ignore")
    }

    /// Covers other things than Widgets. Give a [`sample`](Self::sample) that they cover, if there is one.
    pub fn rules(self, rules: Value) -> Self {
        self.webhook("rules", rules)
    }

    /// Covers every namespace. With rules for built-in kinds, the scenario must be exclusive.
    pub fn cluster_wide(self) -> Self {
        self.webhook("namespaceSelector", json!({}))
    }

    /// A mutating webhook, which answers with [`Answer::Mutate`].
    pub fn mutating(mut self) -> Self {
        self.chart.mutating = true;
        self.answer(Answer::Mutate)
    }

    pub fn answer(mut self, answer: Answer) -> Self {
        self.answer = answer;
        self
    }

    /// The Pod's port: 9443 unless set.
    pub fn port(mut self, port: u16) -> Self {
        self.chart.port = port;
        self
    }

    /// The Helm release that owns the objects: the operator's name unless set.
    pub fn release(mut self, release: Option<&str>) -> Self {
        self.chart.release = release.map(str::to_owned);
        self
    }

    /// Serves Widgets as `v2` too, through a conversion webhook. `v1` stays the stored version.
    pub fn conversion(mut self) -> Self {
        self.chart.conversion = true;
        self
    }

    /// Adds an aggregated API.
    pub fn api_service(mut self) -> Self {
        self.chart.api_service = true;
        self
    }

    /// Leaves the webhook configuration out until [`Operator::register`].
    pub fn unregistered(mut self) -> Self {
        self.chart.registered = false;
        self
    }

    /// The Widget's `openAPIV3Schema`. Give a [`sample`](Self::sample) that fits it.
    pub fn schema(mut self, schema: Value) -> Self {
        self.chart.schema = schema;
        self
    }

    /// An object that the webhook covers. It is a Widget unless it has an `apiVersion` and a `kind`.
    pub fn sample(mut self, object: Value) -> Self {
        self.chart.sample = Some(object);
        self
    }

    /// Gives the operator what `fault` presupposes.
    pub fn prone_to(self, fault: WebhookFault) -> Self {
        match fault {
            WebhookFault::KubeletPort => self.port(10250),
            WebhookFault::ConversionDown => self.conversion(),
            WebhookFault::FailsOpen => self.fail_open(),
            _ => self,
        }
    }

    /// Returns once the operator works through every API server.
    pub async fn install(self) -> Result<Operator<'a>> {
        Operator::install(self.scenario, self.chart, self.answer).await
    }

    /// Returns once `fault` is in effect.
    pub async fn install_broken(self, fault: WebhookFault) -> Result<Operator<'a>> {
        let operator = self.prone_to(fault).install().await?;
        operator.break_with(fault).await?;
        Ok(operator)
    }
}

impl Chart {
    pub fn group(&self) -> String {
        format!("{}.{}.example.com", self.name, self.namespace)
    }

    pub fn service_name(&self) -> String {
        format!("{}-webhook", self.name)
    }

    pub fn configuration_name(&self) -> String {
        format!("{}-{}", self.namespace, self.name)
    }

    pub fn webhook_name(&self) -> String {
        format!("admit.{}", self.group())
    }

    /// Whether the sample is known to reach the webhook.
    pub fn covers_sample(&self) -> bool {
        let narrowing = ["rules", "objectSelector", "matchConditions"];
        let varied = narrowing.iter().any(|field| !self.webhook[field].is_null())
            || self.webhook["namespaceSelector"]
                .as_object()
                .is_some_and(|selector| !selector.is_empty())
            || self.schema["properties"]["spec"]["required"] != json!(["size"]);
        self.sample.is_some() || !varied
    }

    pub fn widget(&self, version: &str) -> Value {
        json!({
            "apiVersion": format!("{}/{version}", self.group()), "kind": "Widget",
            "metadata": {"namespace": self.namespace, "name": "sample"}, "spec": {"size": 1},
        })
    }

    pub fn sample(&self) -> Value {
        let widget = self.widget(if self.conversion { "v2" } else { "v1" });
        let Some(mut sample) = self.sample.clone() else { return widget };
        for field in ["apiVersion", "kind", "metadata"] {
            if sample[field].is_null() {
                sample[field] = widget[field].clone();
            }
        }
        sample
    }

    pub fn deployment(&self) -> Value {
        let mut deployment = workload("Deployment", &self.service_name());
        deployment["metadata"] = self.metadata(&self.service_name());
        deployment["spec"]["template"]["spec"]["containers"][0]["ports"] =
            json!([{"containerPort": self.port}]);
        deployment
    }

    pub fn service(&self) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Service", "metadata": self.metadata(&self.service_name()),
            "spec": {"selector": {"app": self.service_name()}, "ports": [{"name": "https", "port": 443, "targetPort": self.port}]},
        })
    }

    /// Like most charts' CRDs, it does not say which release it belongs to.
    pub fn crd(&self, ca_bundle: &str) -> Value {
        let version = |name: &str| json!({"name": name, "served": true, "storage": name == "v1", "schema": {"openAPIV3Schema": self.schema}});
        let mut crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("widgets.{}", self.group())},
            "spec": {
                "group": self.group(), "scope": "Namespaced", "versions": [version("v1")],
                "names": {"kind": "Widget", "plural": "widgets", "singular": "widget"},
            },
        });
        if self.conversion {
            let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": self.client_config("/convert", ca_bundle)});
            crd["spec"]["versions"] = json!([version("v1"), version("v2")]);
            crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
        }
        crd
    }

    pub fn configuration(&self, ca_bundle: &str) -> Value {
        let mut webhook = json!({
            "name": self.webhook_name(), "clientConfig": self.client_config("/admit", ca_bundle),
            "rules": [{"operations": ["CREATE", "UPDATE"], "apiGroups": [self.group()], "apiVersions": ["*"], "resources": ["widgets"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}},
            "failurePolicy": "Fail", "sideEffects": "None", "timeoutSeconds": 5, "admissionReviewVersions": ["v1"],
        });
        for (field, value) in self.webhook.as_object().into_iter().flatten() {
            webhook[field] = value.clone();
        }
        let kind = if self.mutating {
            "MutatingWebhookConfiguration"
        } else {
            "ValidatingWebhookConfiguration"
        };
        let metadata = self.metadata(&self.configuration_name());
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": metadata, "webhooks": [webhook]})
    }

    pub fn aggregated_group(&self) -> String {
        format!("metrics.{}", self.group())
    }

    pub fn api_service(&self, ca_bundle: &str) -> Value {
        json!({
            "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
            "metadata": self.metadata(&format!("v1.{}", self.aggregated_group())),
            "spec": {
                "group": self.aggregated_group(), "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
                "service": {"namespace": self.namespace, "name": self.service_name(), "port": 443}, "caBundle": ca_bundle,
            },
        })
    }

    fn client_config(&self, path: &str, ca_bundle: &str) -> Value {
        let service = json!({"namespace": self.namespace, "name": self.service_name(), "path": path, "port": 443});
        json!({"service": service, "caBundle": ca_bundle})
    }

    fn metadata(&self, name: &str) -> Value {
        let Some(release) = &self.release else { return json!({"name": name}) };
        json!({
            "name": name, "labels": {"app.kubernetes.io/managed-by": "Helm"},
            "annotations": {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": self.namespace},
        })
    }
}
