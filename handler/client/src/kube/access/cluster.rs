//! What every way into a cluster gives.

use std::rc::Rc;

use futures::future::LocalBoxFuture;

use crate::aws::Eks;
use crate::kube::api::Api;
use model::Finding;
use model::rules::eks::Description;

#[derive(Clone)]
pub struct Cluster {
    pub api: Rc<Api>,
    pub eks: Option<(Rc<Eks>, Rc<Description>)>,
}

pub trait ClusterAccess {
    /// Sends nothing while the last answer is good.
    fn connect(&self) -> LocalBoxFuture<'_, Result<Cluster, Finding>>;

    /// Learns from a finding that the way in may have changed, and adds what it knows of the cause.
    fn consider(&self, finding: Finding) -> LocalBoxFuture<'_, Finding>;
}

/// A way in on which objects that name no namespace are in this one.
pub struct InNamespace {
    pub access: Rc<dyn ClusterAccess>,
    pub namespace: String,
}

impl ClusterAccess for InNamespace {
    fn connect(&self) -> LocalBoxFuture<'_, Result<Cluster, Finding>> {
        Box::pin(async {
            let cluster = self.access.connect().await?;
            cluster.api.default_namespace.replace(self.namespace.clone());
            Ok(cluster)
        })
    }

    fn consider(&self, finding: Finding) -> LocalBoxFuture<'_, Finding> {
        self.access.consider(finding)
    }
}
