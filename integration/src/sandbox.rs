//! A whole cluster, as EKS would hand it over.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use serde_json::json;
use tokio::sync::{OnceCell, RwLock};

use crate::aws::{ADMINS, Authenticator};
use crate::cluster::{Agent, ControlPlane, Controllers, IdentityWebhook, Settings, pod, pod_env};
use crate::support::background::runtime;
use crate::support::wait::eventually;

type Once = OnceCell<Result<Arc<Sandbox>, String>>;

pub struct Sandbox {
    pub cluster: ControlPlane,
    pub identity_webhook: IdentityWebhook,
    pub(crate) authenticator: Authenticator,
    /// Scenarios hold it for reading, and an exclusive one for writing.
    pub(crate) turns: Arc<RwLock<()>>,
}

impl Sandbox {
    /// The sandbox of this whole program, with two API servers. It starts on first use.
    pub(crate) async fn shared() -> Result<Arc<Self>> {
        static SHARED: Once = OnceCell::const_new();
        Self::once(&SHARED, 2, Controllers::Basic).await
    }

    /// A second one, with one API server, where real controllers roll workloads out on a node.
    pub(crate) async fn with_workloads() -> Result<Arc<Self>> {
        static SHARED: Once = OnceCell::const_new();
        Self::once(&SHARED, 1, Controllers::Workloads).await
    }

    /// A third, with those controllers and two API servers. Its scenarios take turns, and hold up no others.
    pub(crate) async fn for_exclusive_use() -> Result<Arc<Self>> {
        static SHARED: Once = OnceCell::const_new();
        Self::once(&SHARED, 2, Controllers::Workloads).await
    }

    /// A private sandbox with this many API servers, untuned. It stops when it and its scenarios are dropped.
    pub async fn start(replicas: usize) -> Result<Arc<Self>> {
        Self::start_with(Settings { replicas, controllers: Controllers::Basic, is_tuned: false })
            .await
    }

    async fn once(
        cell: &'static Once,
        replicas: usize,
        controllers: Controllers,
    ) -> Result<Arc<Self>> {
        let start = move || async move {
            let settings = Settings { replicas, controllers, is_tuned: true };
            Self::start_with(settings).await.map_err(|error| format!("{error:#}"))
        };
        runtime().spawn(cell.get_or_init(start)).await?.clone().map_err(|error| anyhow!(error))
    }

    pub(crate) async fn start_with(settings: Settings) -> Result<Arc<Self>> {
        let authenticator = Authenticator::start()?;
        let cluster = ControlPlane::start(settings, authenticator.port()).await?;
        let identity_webhook = IdentityWebhook::start(&cluster)?;
        let admins = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": ADMINS},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "Group", "name": ADMINS}],
        });
        cluster.replicas[0].apply(&admins).await?;
        let sandbox = Self { cluster, identity_webhook, authenticator, turns: Arc::default() };
        sandbox.restore().await?;
        Ok(Arc::new(sandbox))
    }

    /// Puts back what an exclusive scenario may change: a ready agent, and an identity webhook that injects.
    pub(crate) async fn restore(&self) -> Result<()> {
        let (kube, webhook) = (&self.cluster.replicas[0], &self.identity_webhook);
        self.cluster.set_agent(Agent::Ready).await?;
        kube.apply(webhook.configuration()).await?;
        webhook.bring_up();

        webhook.learn("default", "default");
        for replica in &self.cluster.replicas {
            eventually("the identity webhook to inject", || async {
                let pod = replica.dry_run(&pod("canary", "default")).await?;
                ensure!(
                    pod_env(&pod, "AWS_CONTAINER_CREDENTIALS_FULL_URI").is_some(),
                    "the Pod was not injected"
                );
                Ok(())
            })
            .await?;
        }
        webhook.forget("default", "default");
        Ok(())
    }
}
