//! The work of the load balancer controller and of Karpenter. They finish a deletion only while
//! the stack is held up for it, so no test depends on who is faster.

use anyhow::Result;
use serde_json::{Value, json};

use super::operators::LOAD_BALANCER_CONTROLLER;
use crate::Kube;

pub const HOSTNAME: &str = "k8s-shop.elb.example.com";
const POOLS: &str = "/apis/karpenter.sh/v1/nodepools";

#[derive(Clone, Copy, PartialEq)]
pub enum Controller {
    LoadBalancers,
    Karpenter,
}

impl Controller {
    pub const ALL: [Self; 2] = [Self::LoadBalancers, Self::Karpenter];

    pub fn chart(self) -> &'static str {
        match self {
            Self::LoadBalancers => LOAD_BALANCER_CONTROLLER,
            Self::Karpenter => "karpenter",
        }
    }

    pub fn kind(self) -> &'static str {
        match self {
            Self::LoadBalancers => "Service",
            Self::Karpenter => "NodeClaim",
        }
    }

    /// The objects for which it has built something in AWS, or is about to.
    pub async fn charges(self, kube: &Kube) -> Result<Vec<Value>> {
        let mut objects = match self {
            Self::LoadBalancers => list(kube, "/api/v1/services").await?,
            Self::Karpenter => list(kube, "/apis/karpenter.sh/v1/nodeclaims").await?,
        };
        objects.retain(|it| self == Self::Karpenter || it["spec"]["type"] == "LoadBalancer");
        Ok(objects)
    }

    /// Makes a NodeClaim for each NodePool, and puts a finalizer on each of its objects.
    pub async fn reconcile(self, kube: &Kube) -> Result<()> {
        if self == Self::Karpenter {
            for pool in list(kube, POOLS).await? {
                let metadata = json!({"name": pool["metadata"]["name"]});
                kube.apply(&json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": metadata})).await?;
            }
        }
        for object in self.charges(kube).await?.iter().filter(|it| !is_going(it)) {
            set_finalizers(kube, object, json!(["example.com/in-aws"])).await?;
        }
        Ok(())
    }

    pub async fn give_addresses(kube: &Kube) -> Result<()> {
        for service in Self::LoadBalancers.charges(kube).await? {
            kube.set_status(
                &service,
                json!({"loadBalancer": {"ingress": [{"hostname": HOSTNAME}]}}),
            )
            .await?;
        }
        Ok(())
    }

    /// The NodeClaims whose NodePool has gone, and which the garbage collector has yet to mark.
    pub async fn orphans(self, kube: &Kube) -> Result<Vec<Value>> {
        if self == Self::LoadBalancers || !list(kube, POOLS).await?.is_empty() {
            return Ok(Vec::new());
        }
        self.charges(kube).await
    }

    pub async fn going(self, kube: &Kube) -> Result<Vec<Value>> {
        Ok(self.charges(kube).await?.into_iter().filter(is_going).collect())
    }
}

/// Ends the deletion of an object.
pub async fn release(kube: &Kube, object: &Value) -> Result<()> {
    set_finalizers(kube, object, Value::Null).await
}

fn is_going(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

async fn set_finalizers(kube: &Kube, object: &Value, finalizers: Value) -> Result<()> {
    let patch = json!({"metadata": {"finalizers": finalizers}});
    kube.patch(&kube.path_of(object).await?, &patch).await.map(drop)
}

/// The items of a built-in kind's list do not say what they are.
async fn list(kube: &Kube, path: &str) -> Result<Vec<Value>> {
    let list = kube.get(path).await?;
    let mut items = list["items"].as_array().cloned().unwrap_or_default();
    for item in &mut items {
        item["apiVersion"] = list["apiVersion"].clone();
        item["kind"] = list["kind"].as_str().unwrap_or_default().trim_end_matches("List").into();
    }
    Ok(items)
}
