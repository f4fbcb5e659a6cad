//! EKS's identity webhook: one beside each API server, each with its own idea of the truth.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use axum::Json;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{ControlPlane, Kube, Route, Tunnel};
use crate::operator::{answer_review, patched};
use crate::support::server::{Request, Server};
use crate::support::shared::Shared;

/// Every API server calls the same address, and reaches its own webhook.
const ADDRESS: &str = "127.0.0.1:23443";

/// What a webhook's cache holds of an account's IRSA annotation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Irsa {
    /// Whatever the ServiceAccount says now.
    #[default]
    Current,
    /// The cache lacks the account.
    Missing,
    /// The cache still has this role.
    Stale(String),
}

#[derive(Clone, Default)]
struct Knowledge {
    associated: bool,
    irsa: Irsa,
    reviews: usize,
}

/// By replica, namespace and account.
type Caches = Shared<HashMap<(usize, String, String), Knowledge>>;

/// A handle on every replica's webhook or, after [`replica`](Self::replica), on one.
#[derive(Clone)]
pub struct IdentityWebhook {
    replicas: Range<usize>,
    caches: Caches,
    servers: Arc<Vec<Server>>,
    tunnel: Tunnel,
    configuration: Value,
}

impl IdentityWebhook {
    pub(crate) fn start(cluster: &ControlPlane) -> Result<Self> {
        let (caches, certificate) =
            (Caches::default(), cluster.ca.server(&["127.0.0.1"])?.acceptor()?);
        let mut servers = Vec::new();
        for (replica, kube) in cluster.replicas.iter().cloned().enumerate() {
            let caches = caches.clone();
            let answer = move |request| review(request, replica, caches.clone(), kube.clone());
            servers.push(Server::http(Some(certificate.clone()), answer)?);
        }
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": "pod-identity-webhook"},
            "webhooks": [{
                "name": "iam-for-pods.amazonaws.com",
                "clientConfig": {"url": format!("https://{ADDRESS}/mutate"), "caBundle": cluster.ca.bundle()},
                "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
                "failurePolicy": "Ignore", "sideEffects": "None", "admissionReviewVersions": ["v1"],
            }],
        });
        let (replicas, tunnel) = (0..servers.len(), cluster.tunnel.clone());
        Ok(Self { replicas, caches, servers: servers.into(), tunnel, configuration })
    }

    pub fn configuration(&self) -> &Value {
        &self.configuration
    }

    /// The webhook of that API server alone.
    pub fn replica(&self, replica: usize) -> Self {
        Self { replicas: replica..replica + 1, ..self.clone() }
    }

    /// The webhook hears of the account's Pod Identity association.
    pub fn learn(&self, namespace: &str, account: &str) {
        self.edit(namespace, account, |known| known.associated = true);
    }

    pub fn forget(&self, namespace: &str, account: &str) {
        self.edit(namespace, account, |known| known.associated = false);
    }

    pub fn set_irsa(&self, namespace: &str, account: &str, irsa: Irsa) {
        self.edit(namespace, account, |known| known.irsa = irsa.clone());
    }

    /// How many of the account's Pods it has been asked about.
    pub fn reviews(&self, namespace: &str, account: &str) -> usize {
        let caches = self.caches.lock();
        let known = |replica| caches.get(&(replica, namespace.to_owned(), account.to_owned()));
        self.replicas.clone().filter_map(known).map(|known| known.reviews).sum()
    }

    /// Refuses connections. Every namespace feels it, so the scenario must be exclusive.
    pub fn take_down(&self) {
        self.replicas
            .clone()
            .for_each(|replica| self.tunnel.route_replica(replica, ADDRESS, Route::Refuse));
    }

    pub fn bring_up(&self) {
        for replica in self.replicas.clone() {
            self.tunnel.route_replica(replica, ADDRESS, Route::To(self.servers[replica].port()));
        }
    }

    fn edit(&self, namespace: &str, account: &str, edit: impl Fn(&mut Knowledge)) {
        for replica in self.replicas.clone() {
            edit(
                self.caches
                    .lock()
                    .entry((replica, namespace.to_owned(), account.to_owned()))
                    .or_default(),
            );
        }
    }
}

async fn review(request: Request, replica: usize, caches: Caches, kube: Kube) -> Response {
    let review: Value = serde_json::from_slice(request.body()).unwrap_or_default();
    let spec = &review["request"]["object"]["spec"];
    let namespace = review["request"]["namespace"].as_str().unwrap_or_default();
    let account = spec["serviceAccountName"].as_str().unwrap_or("default");
    let known = {
        let mut caches = caches.lock();
        let known = caches.entry((replica, namespace.to_owned(), account.to_owned())).or_default();
        known.reviews += 1;
        known.clone()
    };

    let injection = match known.irsa {
        _ if known.associated => Some(Injection::pod_identity()),
        Irsa::Missing => None,
        Irsa::Stale(role) => Some(Injection::irsa(&role)),
        Irsa::Current => {
            let account = kube
                .get(&format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}"))
                .await;
            let annotations = &account.unwrap_or_default()["metadata"]["annotations"];
            annotations["eks.amazonaws.com/role-arn"].as_str().map(Injection::irsa)
        }
    };
    let response = match injection {
        Some(injection) => patched(
            json!([{"op": "replace", "path": "/spec", "value": injection.apply(spec.clone())}]),
        ),
        None => json!({"allowed": true}),
    };
    Json(answer_review(&review, response)).into_response()
}

/// A projected token, and the variables that point an SDK at it.
struct Injection {
    source: (&'static str, String),
    token_variable: &'static str,
    volume: &'static str,
    audience: &'static str,
    folder: &'static str,
    file: &'static str,
}

impl Injection {
    fn pod_identity() -> Self {
        Self {
            source: (
                "AWS_CONTAINER_CREDENTIALS_FULL_URI",
                "http://169.254.170.23/v1/credentials".into(),
            ),
            token_variable: "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
            volume: "eks-pod-identity-token",
            audience: "pods.eks.amazonaws.com",
            folder: "/var/run/secrets/pods.eks.amazonaws.com/serviceaccount",
            file: "eks-pod-identity-token",
        }
    }

    fn irsa(role: &str) -> Self {
        Self {
            source: ("AWS_ROLE_ARN", role.into()),
            token_variable: "AWS_WEB_IDENTITY_TOKEN_FILE",
            volume: "aws-iam-token",
            audience: "sts.amazonaws.com",
            folder: "/var/run/secrets/eks.amazonaws.com/serviceaccount",
            file: "token",
        }
    }

    fn apply(&self, mut spec: Value) -> Value {
        let Self { source, token_variable, volume, audience, folder, file } = self;
        let token = json!({"serviceAccountToken": {"audience": audience, "expirationSeconds": 86400, "path": file}});
        add(&mut spec["volumes"], json!({"name": volume, "projected": {"sources": [token]}}));
        for list in ["initContainers", "containers"] {
            for container in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
            {
                add(
                    &mut container["env"],
                    json!({"name": "AWS_STS_REGIONAL_ENDPOINTS", "value": "regional"}),
                );
                add(&mut container["env"], json!({"name": source.0, "value": source.1}));
                add(
                    &mut container["env"],
                    json!({"name": token_variable, "value": format!("{folder}/{file}")}),
                );
                add(
                    &mut container["volumeMounts"],
                    json!({"name": volume, "mountPath": folder, "readOnly": true}),
                );
            }
        }
        spec
    }
}

/// Appends `item`, unless the Pod's author already gave one of that name.
fn add(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) if items.iter().any(|given| given["name"] == item["name"]) => {}
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}
