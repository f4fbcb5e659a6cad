//! EKS: one cluster, its add-ons and its Pod Identity associations.

use std::collections::HashMap;

use axum::Json;
use axum::response::IntoResponse;
use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::trust::ISSUER;
use super::wire::{Answer, Refusal, decode, parameter};
use super::{Aws, Caller, State, arn_field, partition, text};
use crate::support::server::Request;
use crate::support::shared::serial;

#[derive(Default)]
pub(super) struct Eks {
    cluster: Value,
    deleted: bool,
    associations: Vec<Value>,
    addons: HashMap<String, Value>,
    page_size: usize,
}

impl Eks {
    pub fn new(name: &str, endpoint: &str, ca_bundle: &str) -> Self {
        let cluster = json!({
            "name": name, "status": "ACTIVE", "version": "1.34", "platformVersion": "eks.1", "createdAt": now(),
            "endpoint": endpoint, "certificateAuthority": {"data": ca_bundle},
            "identity": {"oidc": {"issuer": format!("https://{ISSUER}")}},
            "accessConfig": {"authenticationMode": "API"},
            "resourcesVpcConfig": {
                "vpcId": "vpc-0123456789abcdef0", "clusterSecurityGroupId": "sg-0123456789abcdef0",
                "endpointPublicAccess": true, "endpointPrivateAccess": false, "publicAccessCidrs": ["0.0.0.0/0"],
            },
        });
        Self { cluster, page_size: 100, ..Self::default() }
    }

    pub fn region(&self) -> &str {
        arn_field(text(&self.cluster["arn"]), 3)
    }

    /// What a token's `x-k8s-aws-id` must be.
    pub fn token_id(&self) -> &str {
        text(&self.cluster[if self.cluster["outpostConfig"].is_null() { "name" } else { "id" }])
    }

    /// Pages are cut before they are filtered, so one may be empty and still have a successor, as AWS allows.
    fn list(&self, request: &Request) -> Result<Value, Refusal> {
        let start = match parameter(request, "nextToken").as_str() {
            "" => Some(0),
            token => {
                token.strip_prefix("page/+").and_then(|rest| rest.strip_suffix("==")?.parse().ok())
            }
        };
        let start = start
            .ok_or_else(|| Refusal::invalid("InvalidParameterException", "Invalid nextToken"))?;
        let size = parameter(request, "maxResults").parse().unwrap_or(100).min(self.page_size);
        let wanted = |association: &&Value| {
            let filters =
                ["namespace", "serviceAccount"].map(|field| (field, parameter(request, field)));
            filters.iter().all(|(field, value)| value.is_empty() || association[field] == *value)
        };
        let summary = |association: &Value| {
            let fields =
                ["clusterName", "namespace", "serviceAccount", "associationArn", "associationId"];
            Value::from_iter(fields.map(|field| (field, association[field].clone())))
        };
        let page: Vec<_> =
            self.associations.iter().skip(start).take(size).filter(wanted).map(summary).collect();
        let next =
            (start + size < self.associations.len()).then(|| format!("page/+{}==", start + size));
        Ok(json!({"associations": page, "nextToken": next}))
    }
}

fn now() -> f64 {
    Timestamp::now().as_millisecond() as f64 / 1000.0
}

fn segments(request: &Request) -> Vec<&str> {
    request.uri().path().split('/').skip(1).collect()
}

pub(super) fn operation(request: &Request) -> &'static str {
    match (request.method(), &segments(request)[..]) {
        (&Method::GET, ["clusters", _]) => "DescribeCluster",
        (&Method::GET, ["clusters", _, "pod-identity-associations"]) => {
            "ListPodIdentityAssociations"
        }
        (&Method::GET, ["clusters", _, "pod-identity-associations", _]) => {
            "DescribePodIdentityAssociation"
        }
        (&Method::GET, ["clusters", _, "addons", _]) => "DescribeAddon",
        _ => "Unknown",
    }
}

pub(super) fn answer(state: &State, caller: &Caller, request: &Request) -> Answer {
    let (eks, path, operation) = (&state.eks, segments(request), operation(request));
    if operation == "Unknown" {
        return Err(Refusal::unknown_operation(request));
    }
    let (name, id) = (decode(path[1]), path.get(3).map(|id| decode(id)));
    let account = arn_field(&caller.credentials.role, 4);
    let home = format!("arn:{}:eks:{}:{account}", partition(&caller.region).0, caller.region);
    let cluster = format!("{home}:cluster/{name}");
    let resource = match &id {
        Some(addon) if operation == "DescribeAddon" => format!("{home}:addon/{name}/{addon}/0a1b"),
        Some(id) => format!("{home}:podidentityassociation/{name}/{id}"),
        None => cluster.clone(),
    };
    state.iam.authorize(caller, &format!("eks:{operation}"), &resource)?;
    if eks.deleted || eks.cluster["arn"] != cluster {
        return Err(Refusal::not_found(format!("No cluster found for name: {name}.")));
    }

    let body = match id {
        None if operation == "DescribeCluster" => json!({"cluster": eks.cluster}),
        None => eks.list(request)?,
        Some(addon) if operation == "DescribeAddon" => {
            let missing =
                || Refusal::not_found(format!("No addon: {addon} found in cluster: {name}"));
            json!({"addon": eks.addons.get(&addon).ok_or_else(missing)?})
        }
        Some(id) => {
            let found =
                eks.associations.iter().find(|association| association["associationId"] == id);
            json!({"association": found.ok_or_else(|| Refusal::not_found(format!("Association not found: {id}")))?})
        }
    };
    Ok(Json(body).into_response())
}

impl Aws {
    /// What DescribeCluster says, in its wire format.
    pub fn cluster(&self) -> Value {
        self.state.lock().eks.cluster.clone()
    }

    pub fn cluster_name(&self) -> String {
        text(&self.cluster()["name"]).to_owned()
    }

    pub fn cluster_arn(&self) -> String {
        text(&self.cluster()["arn"]).to_owned()
    }

    /// Changes any field: `aws.edit_cluster(|cluster| cluster["status"] = "CREATING".into())`.
    pub fn edit_cluster(&self, edit: impl FnOnce(&mut Value)) {
        edit(&mut self.state.lock().eks.cluster);
    }

    /// Puts the cluster in another account or Region than the function's. Callers elsewhere do not find it.
    pub fn place_cluster(&self, account: &str, region: &str) {
        let arn = format!(
            "arn:{}:eks:{region}:{account}:cluster/{}",
            partition(region).0,
            self.cluster_name()
        );
        self.edit_cluster(|cluster| cluster["arn"] = arn.into());
    }

    pub fn set_cluster_exists(&self, exists: bool) {
        self.state.lock().eks.deleted = !exists;
    }

    /// Makes an add-on, or replaces it. An issue is a code and a message.
    pub fn set_addon(&self, name: &str, status: &str, version: &str, issues: &[(&str, &str)]) {
        let issues = issues.iter().map(|(code, message)| json!({"code": code, "message": message}));
        let addon = json!({
            "addonName": name, "clusterName": self.cluster_name(), "status": status, "addonVersion": version,
            "health": {"issues": Vec::from_iter(issues)},
        });
        self.state.lock().eks.addons.insert(name.to_owned(), addon);
    }

    /// Says that an add-on is installed in this namespace.
    pub fn move_addon(&self, name: &str, namespace: &str) {
        if let Some(addon) = self.state.lock().eks.addons.get_mut(name) {
            addon["namespaceConfig"] = json!({"namespace": namespace});
        }
    }

    /// Makes the account's association, or replaces it, with a role that trusts it. The identity webhook
    /// does not hear of it.
    pub fn associate(&self, namespace: &str, account: &str, role: &str) {
        self.trust(role, self.pod_identity_trust());
        self.dissociate(namespace, account);
        let (id, now) = (format!("a-{:017}", serial()), now());
        let arn =
            format!("{}/{id}", self.cluster_arn().replace(":cluster/", ":podidentityassociation/"));
        let association = json!({
            "clusterName": self.cluster_name(), "namespace": namespace, "serviceAccount": account, "roleArn": role,
            "associationId": id, "associationArn": arn, "createdAt": now, "modifiedAt": now,
        });
        self.state.lock().eks.associations.push(association);
    }

    /// Changes any field of the account's association, such as `targetRoleArn` or `modifiedAt`.
    pub fn edit_association(&self, namespace: &str, account: &str, edit: impl FnMut(&mut Value)) {
        self.state
            .lock()
            .eks
            .associations
            .iter_mut()
            .filter(|it| is_for(it, namespace, account))
            .for_each(edit);
    }

    pub fn dissociate(&self, namespace: &str, account: &str) {
        self.state.lock().eks.associations.retain(|it| !is_for(it, namespace, account));
    }

    pub fn set_page_size(&self, associations: usize) {
        self.state.lock().eks.page_size = associations.max(1);
    }
}

fn is_for(association: &Value, namespace: &str, account: &str) -> bool {
    association["namespace"] == namespace && association["serviceAccount"] == account
}
