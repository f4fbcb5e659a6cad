//! One test's share of a sandbox: a namespace, an AWS account, a stack and an address for the cluster.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use serde_json::{Value, json};
use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard};

use crate::cluster::{
    Agent, AuditEvent, Controllers, Endpoint, IdentityWebhook, Interceptor, Kube, Settings,
    kubeconfig, pod,
};
use crate::lambda::LambdaBuilder;
use crate::support::background::runtime;
use crate::support::process::Scratch;
use crate::support::programs::{THRIFTY_GO, built, tool};
use crate::support::shared::{Shared, serial};
use crate::{Aws, Command, GateBuilder, Identity, OperatorBuilder, Sandbox, Stack, eventually};

/// On a sandbox that has exclusive scenarios, hold one at a time: a second could wait for the first to end.
pub struct Scenario {
    /// Unique in this program, so also a good name for cluster-wide objects and groups.
    pub namespace: String,
    /// An administrator's client for the first API server, in this namespace unless an object names another.
    /// What it makes elsewhere, but for namespaces, is deleted when the scenario ends.
    pub kube: Kube,
    /// The same for each API server.
    pub replicas: Vec<Kube>,
    pub identity_webhook: IdentityWebhook,
    pub endpoint: Endpoint,
    pub aws: Aws,
    pub stack: Stack,
    /// For the scenario's files, and its programs' `HOME`.
    pub folder: Scratch,
    pub sandbox: Arc<Sandbox>,
    created: Shared<Vec<String>>,
    audit_starts: Vec<u64>,
    turn: Option<Turn>,
}

enum Turn {
    Shared { _guard: OwnedRwLockReadGuard<()> },
    Exclusive { _guard: OwnedRwLockWriteGuard<()> },
}

impl Sandbox {
    /// A scenario that runs beside others, and so must keep its faults to its own namespace.
    pub async fn scenario(self: &Arc<Self>, name: &str) -> Result<Scenario> {
        Scenario::open(self, name, Turn::Shared { _guard: self.turns.clone().read_owned().await })
            .await
    }

    /// A scenario that has the cluster to itself.
    pub async fn exclusive_scenario(self: &Arc<Self>, name: &str) -> Result<Scenario> {
        Scenario::open(
            self,
            name,
            Turn::Exclusive { _guard: self.turns.clone().write_owned().await },
        )
        .await
    }
}

impl Scenario {
    /// [`Sandbox::scenario`] on the sandbox that most scenarios share.
    pub async fn new(name: &str) -> Result<Self> {
        Sandbox::shared().await?.scenario(name).await
    }

    /// The same, on a sandbox where real controllers roll workloads out on a node.
    pub async fn with_workloads(name: &str) -> Result<Self> {
        Sandbox::with_workloads().await?.scenario(name).await
    }

    /// [`Sandbox::exclusive_scenario`], with those controllers too. Only one runs at a time.
    pub async fn exclusive(name: &str) -> Result<Self> {
        Sandbox::for_exclusive_use().await?.exclusive_scenario(name).await
    }

    /// The one scenario of a private sandbox with this many API servers.
    pub async fn private(name: &str, replicas: usize) -> Result<Self> {
        let settings = Settings { replicas, controllers: Controllers::Basic, is_tuned: true };
        Sandbox::start_with(settings).await?.exclusive_scenario(name).await
    }

    async fn open(sandbox: &Arc<Sandbox>, name: &str, turn: Turn) -> Result<Self> {
        let label: String = name.to_lowercase().chars().take(40).collect();
        let namespace =
            format!("{}-{}", label.replace(|it: char| !it.is_ascii_alphanumeric(), "-"), serial());
        let (cluster, created) = (&sandbox.cluster, Shared::default());
        let replicas: Vec<_> =
            cluster.replicas.iter().map(|kube| kube.scoped(&namespace, &created)).collect();
        let endpoint = Endpoint::start(cluster)?;
        let scenario = Self {
            aws: Aws::start("prod", &endpoint.url(), &cluster.ca.bundle(), &sandbox.authenticator)?,
            stack: Stack::start()?,
            folder: Scratch::new()?,
            kube: replicas[0].clone(),
            identity_webhook: sandbox.identity_webhook.clone(),
            sandbox: sandbox.clone(),
            audit_starts: cluster.audit_ends(),
            turn: Some(turn),
            namespace,
            replicas,
            endpoint,
            created,
        };
        scenario.act_as(Identity::Admin)?;
        scenario.add_namespace(&scenario.namespace).await?;
        Ok(scenario)
    }

    /// Makes a namespace, and waits for its default ServiceAccount.
    pub async fn add_namespace(&self, name: &str) -> Result<()> {
        self.kube
            .apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}))
            .await?;
        let account = format!("/api/v1/namespaces/{name}/serviceaccounts/default");
        eventually("the default ServiceAccount", || self.kube.get(&account)).await.map(drop)
    }

    /// Makes or changes a ServiceAccount, with the IRSA annotation if given a role, which then trusts it.
    pub async fn service_account(&self, name: &str, irsa_role: Option<&str>) -> Result<Value> {
        let mut account =
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}});
        if let Some(role) = irsa_role {
            self.aws.trust(role, self.aws.irsa_trust(&self.namespace, name));
            account["metadata"]["annotations"] = json!({"eks.amazonaws.com/role-arn": role});
        }
        self.kube.apply(&account).await
    }

    /// Makes a Pod Identity association that every replica's webhook has heard of.
    pub fn associate(&self, account: &str, role: &str) {
        self.aws.associate(&self.namespace, account, role);
        self.identity_webhook.learn(&self.namespace, account);
    }

    pub async fn set_agent(&self, agent: Agent) -> Result<()> {
        ensure!(
            matches!(self.turn, Some(Turn::Exclusive { .. })),
            "only an exclusive scenario may change the agent"
        );
        self.sandbox.cluster.set_agent(agent).await
    }

    /// Really creates `object` through each API server, at the first try, under a new name each time.
    pub async fn create_on_every_replica(&self, object: &Value) -> Result<Vec<Value>> {
        try_join_all(self.replicas.iter().map(|replica| async {
            let mut object = object.clone();
            let name =
                format!("{}-{}", object["metadata"]["name"].as_str().unwrap_or("object"), serial());
            object["metadata"]["name"] = name.into();
            replica.create(&object).await
        }))
        .await
    }

    /// The Pods that the API servers make for `account` now.
    pub async fn pods_on_every_replica(&self, account: &str) -> Result<Vec<Value>> {
        self.create_on_every_replica(&pod("app", account)).await
    }

    /// Leads the function's requests through an interceptor, for as long as that is kept.
    pub fn intercept(&self) -> Result<Interceptor> {
        let interceptor = Interceptor::start(&self.endpoint, &self.sandbox.cluster.ca)?;
        self.aws.edit_cluster(|cluster| cluster["endpoint"] = interceptor.url().into());
        Ok(interceptor)
    }

    /// An operator to install in this namespace.
    pub fn operator(&self, name: &str) -> OperatorBuilder<'_> {
        OperatorBuilder::new(self, name)
    }

    /// A Create event with these checks, for this cluster, with a `StableFor` of 1 s.
    pub fn gate(&self, checks: impl IntoIterator<Item = Value>) -> GateBuilder<'_> {
        GateBuilder::new(self, checks.into_iter().collect())
    }

    /// A function to deploy in this account.
    pub fn lambda(&self) -> LambdaBuilder<'_> {
        LambdaBuilder::new(&self.aws)
    }

    /// Sets who the gate is in the cluster, both by its role's access entry and in [`kubeconfig`](Self::kubeconfig).
    /// It starts as [`Identity::Admin`].
    pub fn act_as(&self, identity: Identity) -> Result<()> {
        self.folder.write("kubeconfig", self.kubeconfig_for(&identity)?.to_string())?;
        self.aws.grant(&self.aws.function_role(), identity);
        Ok(())
    }

    /// The gate's kubeconfig file, with a client certificate.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join("kubeconfig")
    }

    /// A kubeconfig for this scenario's address. Give it to [`Kube::connect`] to see what an identity may do.
    pub fn kubeconfig_for(&self, identity: &Identity) -> Result<Value> {
        let (ca, user) = (&self.sandbox.cluster.ca, format!("user:{}:", self.aws.account()));
        Ok(kubeconfig(
            &self.endpoint.url(),
            ca,
            ca.client(&user, Some(identity.group_name()))?.kubeconfig_user(),
        ))
    }

    /// Any program, with this scenario's AWS settings and `KUBECONFIG`, in its folder.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let command = Command::new(program).current_dir(self.folder.path()).envs(self.aws.env());
        let tuning = THRIFTY_GO.into_iter().filter(|_| self.sandbox.cluster.is_tuned);
        command.env("HOME", self.folder.path()).env("KUBECONFIG", self.kubeconfig()).envs(tuning)
    }

    /// The `eks-gate` that cargo built.
    pub fn cli(&self, arguments: &[&str]) -> Result<Command> {
        Ok(self.command(built("eks-gate")?).args(arguments))
    }

    /// kubectl as an administrator, in this namespace unless an object or a flag names another.
    pub fn kubectl(&self, arguments: &[&str]) -> Result<Command> {
        Ok(self.admin_command(tool("kubectl")?)?.args(arguments))
    }

    /// `kubectl apply` of a text. What it makes is deleted at the end, as if [`kube`](Self::kube) had made it.
    pub async fn kubectl_apply(&self, documents: &str) -> Result<()> {
        self.kubectl(&["apply", "-f", "-"])?.stdin(documents).succeed().await?;
        let objects = serde_saphyr::from_multiple::<Value>(documents)?;
        for object in objects.iter().filter(|object| !object.is_null()) {
            let path = self.kube.path_of(object).await?;
            self.created.lock().push(path);
        }
        Ok(())
    }

    /// [`command`](Self::command) as an administrator, whoever the gate is. Its requests are not audited.
    pub fn admin_command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let ca = &self.sandbox.cluster.ca;
        let user = ca.client("kubectl", Some("system:masters"))?.kubeconfig_user();
        let mut config = kubeconfig(&self.endpoint.url(), ca, user);
        config["contexts"][0]["context"]["namespace"] = self.namespace.as_str().into();
        let file = self.folder.write(&format!("kubectl-{}", serial()), config.to_string())?;
        Ok(self.command(program).env("KUBECONFIG", file))
    }

    /// What this account's roles and this scenario's kubeconfigs have asked of the API servers.
    pub fn audit(&self) -> Result<Vec<AuditEvent>> {
        self.sandbox.cluster.audit(&format!(":{}:", self.aws.account()), &self.audit_starts)
    }

    /// The part of [`audit`](Self::audit) that arrived from `moment` on.
    pub fn audit_since(&self, moment: Instant) -> Result<Vec<AuditEvent>> {
        let moment = jiff::Timestamp::now() - moment.elapsed();
        Ok(self.audit()?.into_iter().filter(|event| event.received >= moment).collect())
    }
}

impl Drop for Scenario {
    /// Cleans up in the background, and gives up the turn only then.
    fn drop(&mut self) {
        let own = format!("/namespaces/{}/", self.namespace);
        let mut paths = std::mem::take(&mut *self.created.lock());
        paths.retain(|path| {
            !path.contains(&own)
                && path.rsplit_once('/').is_some_and(|it| it.0 != "/api/v1/namespaces")
        });
        // Admission goes first, since a dead webhook could refuse the other deletions.
        paths.reverse();
        paths.sort_by_key(|path| !path.contains("/admissionregistration.k8s.io/"));

        // A sandbox that nobody else holds stops at once, instead of being tidied first.
        let (sandbox, turn) = (Arc::downgrade(&self.sandbox), self.turn.take());
        runtime().spawn(async move {
            for path in paths {
                let Some(sandbox) = sandbox.upgrade() else { return };
                if let Err(error) = sandbox.cluster.replicas[0].delete_path(&path).await {
                    eprintln!("the sandbox could not delete {path}: {error:#}");
                }
            }
            if matches!(turn, Some(Turn::Exclusive { .. }))
                && let Some(sandbox) = sandbox.upgrade()
                && let Err(error) = sandbox.restore().await
            {
                eprintln!("the sandbox could not be restored: {error:#}");
            }
        });
    }
}
