//! What the charts of some operators install, cut down to what a gate looks at.

use serde_json::{Value, json};

use crate::cluster::workload;

pub const LOAD_BALANCER_CONTROLLER: &str = "aws-load-balancer-controller";
pub const PORT: u16 = 9443;

#[derive(Clone, Copy)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    plural: &'static str,
    scope: &'static str,
}

const fn kind(
    api_version: &'static str,
    name: &'static str,
    plural: &'static str,
    scope: &'static str,
) -> Kind {
    Kind { api_version, name, plural, scope }
}

const SERVICE: Kind = kind("v1", "Service", "services", "Namespaced");
const STORAGE_CLASS: Kind = kind("storage.k8s.io/v1", "StorageClass", "storageclasses", "Cluster");
const GATEWAY: Kind = kind("networking.istio.io/v1", "Gateway", "gateways", "Namespaced");

impl Kind {
    fn group_and_version(&self) -> (&str, &str) {
        self.api_version.split_once('/').unwrap_or(("", self.api_version))
    }

    fn definition(&self) -> Value {
        let (group, version) = self.group_and_version();
        let spec = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{}.{group}", self.plural)},
            "spec": {
                "group": group, "scope": self.scope, "names": {"kind": self.name, "plural": self.plural},
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
            },
        })
    }

    pub fn sample(&self) -> Value {
        let mut sample = json!({"apiVersion": self.api_version, "kind": self.name, "metadata": {"name": "canary"}});
        match self.name {
            "StorageClass" => sample["provisioner"] = "example.com/disk".into(),
            _ => sample["spec"] = json!({"ports": [{"port": 80}]}),
        }
        sample
    }
}

/// One release of an operator's chart.
pub struct Operator {
    pub namespace: String,
    pub defines: Vec<Kind>,
    pub intercepts: Vec<Kind>,
    chart: String,
    release: String,
}

impl Operator {
    pub fn of(chart: &str, namespace: &str, release: &str) -> Option<Self> {
        let defines = match chart {
            "external-secrets" => vec![
                kind(
                    "external-secrets.io/v1",
                    "ClusterSecretStore",
                    "clustersecretstores",
                    "Cluster",
                ),
                kind("external-secrets.io/v1", "ExternalSecret", "externalsecrets", "Namespaced"),
            ],
            "cert-manager" => {
                vec![kind("cert-manager.io/v1", "ClusterIssuer", "clusterissuers", "Cluster")]
            }
            "community-operator" => vec![kind(
                "mongodbcommunity.mongodb.com/v1",
                "MongoDBCommunity",
                "mongodbcommunity",
                "Namespaced",
            )],
            LOAD_BALANCER_CONTROLLER => vec![kind(
                "elbv2.k8s.aws/v1beta1",
                "TargetGroupBinding",
                "targetgroupbindings",
                "Namespaced",
            )],
            "karpenter-crd" => vec![
                kind("karpenter.sh/v1", "NodePool", "nodepools", "Cluster"),
                kind("karpenter.sh/v1", "NodeClaim", "nodeclaims", "Cluster"),
                kind("karpenter.k8s.aws/v1", "EC2NodeClass", "ec2nodeclasses", "Cluster"),
            ],
            "base" => vec![GATEWAY],
            // These are made up, so the library cannot know them.
            "anvils" => vec![kind("anvils.example.com/v1", "Anvil", "anvils", "Namespaced")],
            "bellows" => vec![kind("bellows.example.com/v1", "Bellows", "bellows", "Namespaced")],
            "chisels" => vec![kind("chisels.example.com/v1", "Chisel", "chisels", "Cluster")],
            "dies" => vec![kind("dies.example.com/v1", "Die", "dice", "Namespaced")],
            "karpenter" | "istiod" | "warden" => Vec::new(),
            _ => return None,
        };
        let intercepts = match chart {
            LOAD_BALANCER_CONTROLLER => vec![SERVICE],
            "istiod" => vec![GATEWAY],
            "warden" => vec![STORAGE_CLASS],
            "karpenter-crd" | "base" => Vec::new(),
            _ => defines.clone(),
        };
        let [chart, namespace, release] = [chart, namespace, release].map(str::to_owned);
        Some(Self { namespace, defines, intercepts, chart, release })
    }

    pub fn service_name(&self) -> String {
        format!("{}-webhook", self.chart)
    }

    pub fn deployment(&self) -> Option<Value> {
        let deployment = workload("Deployment", &self.service_name());
        (!matches!(&*self.chart, "karpenter-crd" | "base"))
            .then(|| owned_by(&self.namespace, &self.release, deployment))
    }

    /// All but the webhook configurations that it serves.
    pub fn objects(&self) -> Vec<Value> {
        let name = self.service_name();
        let service = json!({
            "apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
            "spec": {"selector": {"app": name}, "ports": [{"name": "https", "port": 443, "targetPort": PORT}]},
        });
        let running =
            self.deployment().map(|it| [owned_by(&self.namespace, &self.release, service), it]);
        let definitions = self.defines.iter().map(Kind::definition);
        if self.chart == "base" {
            // It registers a webhook that the next chart will serve.
            let validator =
                Self::of("istiod", &self.namespace, "").map(|it| it.validator_of_base(""));
            let own = definitions.map(|it| owned_by(&self.namespace, &self.release, it));
            return own.chain(validator).collect();
        }
        running.into_iter().flatten().chain(definitions).collect()
    }

    /// Those that it serves.
    pub fn configurations(&self, ca_bundle: &str) -> Vec<Value> {
        let mut all = vec![self.configuration(ca_bundle)];
        if self.chart == "istiod" {
            all.extend([self.validator_of_base(ca_bundle), self.injector(ca_bundle)]);
        }
        all
    }

    /// It fails open until istiod has given it a CA.
    fn validator_of_base(&self, ca_bundle: &str) -> Value {
        let mut validator = owned_by(&self.namespace, "base", self.configuration(ca_bundle));
        validator["metadata"]["name"] = "istiod-default-validator".into();
        let webhook = &mut validator["webhooks"][0];
        webhook["name"] = "validation.istio.io".into();
        webhook["failurePolicy"] = if ca_bundle.is_empty() { "Ignore" } else { "Fail" }.into();
        validator
    }

    /// For the Pods of namespaces that ask for it, of which there is none yet.
    fn injector(&self, ca_bundle: &str) -> Value {
        let mut injector = self.configuration(ca_bundle);
        injector["kind"] = "MutatingWebhookConfiguration".into();
        let webhook = &mut injector["webhooks"][0];
        webhook["name"] = "namespace.sidecar-injector.istio.io".into();
        webhook["namespaceSelector"] = json!({"matchLabels": {"istio-injection": "enabled"}});
        webhook["rules"] = json!([
            {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]},
        ]);
        injector
    }

    fn configuration(&self, ca_bundle: &str) -> Value {
        let webhook = |kind: &Kind| {
            let (group, version) = kind.group_and_version();
            let path = format!("/{}", kind.plural);
            let service =
                json!({"namespace": self.namespace, "name": self.service_name(), "path": path});
            let operations = if group.is_empty() {
                json!(["CREATE"])
            } else {
                json!(["CREATE", "UPDATE", "DELETE"])
            };
            json!({
                "name": format!("validate.{}.{}.example.com", kind.plural, self.chart),
                "clientConfig": {"service": service, "caBundle": ca_bundle},
                "rules": [{"operations": operations, "apiGroups": [group], "apiVersions": [version], "resources": [kind.plural]}],
                "sideEffects": "None", "admissionReviewVersions": ["v1"],
            })
        };
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": self.chart}, "webhooks": self.intercepts.iter().map(webhook).collect::<Vec<_>>(),
        })
    }
}

pub fn owned_by(namespace: &str, release: &str, mut object: Value) -> Value {
    let kind = object["kind"].as_str().unwrap_or_default();
    if !matches!(kind, "CustomResourceDefinition" | "ValidatingWebhookConfiguration" | "NodePool") {
        object["metadata"]["namespace"] = namespace.into();
    }
    object["metadata"]["annotations"] =
        json!({"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace});
    object
}
