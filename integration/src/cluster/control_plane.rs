//! etcd, the API servers and the controller manager, as real processes.

use std::fs::File;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::future::{select_all, try_join_all};
use rand::Rng;
use rcgen::KeyPair;
use serde_json::json;

use super::{AuditEvent, Kube, Route, Tunnel, audit, kubeconfig, kubelet, metrics};
use crate::support::background::Task;
use crate::support::pki::Ca;
use crate::support::process::{Process, Scratch};
use crate::support::programs::{THRIFTY_GO, tool};
use crate::support::random::rng;
use crate::support::wait::eventually;

const BASIC_CONTROLLERS: &str = "serviceaccount,serviceaccount-token,resourcequota,replicaset,namespace,garbagecollector,clusterrole-aggregation";
const WORKLOAD_CONTROLLERS: &str = "deployment,statefulset,daemonset,replicationcontroller,job,ttl-after-finished,endpoint,endpointslice";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Controllers {
    /// None for workloads or endpoints, so a scenario can write any status and have it stay.
    Basic,
    /// Those too, with the scheduler and one node.
    Workloads,
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub replicas: usize,
    pub controllers: Controllers,
    /// Tuned to spare the processor, for tests. What is measured runs on one that is not.
    pub is_tuned: bool,
}

/// Where the API servers believe the token authenticator to be. The tunnel knows better.
const AUTHENTICATOR: &str = "127.0.0.1:21362";

pub struct ControlPlane {
    pub ca: Ca,
    pub tunnel: Tunnel,
    /// An administrator's client for each API server.
    pub replicas: Vec<Kube>,
    pub controllers: Controllers,
    /// Before 1.34, an API server finds a Service's Pods by its Endpoints, not its EndpointSlices.
    pub routes_by_endpoints: bool,
    pub is_tuned: bool,
    kubelet: Option<Task>,
    ports: Vec<u16>,
    processes: Vec<(String, Process)>,
    folder: Scratch,
}

impl ControlPlane {
    /// Bearer tokens go to the TokenReview server on `authenticator_port`.
    pub(crate) async fn start(
        Settings { replicas, controllers, is_tuned }: Settings,
        authenticator_port: u16,
    ) -> Result<Self> {
        let folder = Scratch::new()?;
        let (ca, tunnel) = (Ca::new("kubernetes")?, Tunnel::start(folder.path(), replicas)?);
        tunnel.route(AUTHENTICATOR, Route::To(authenticator_port));
        let mut this = Self {
            ca,
            tunnel,
            replicas: Vec::new(),
            controllers,
            routes_by_endpoints: false,
            is_tuned,
            kubelet: None,
            ports: Vec::new(),
            processes: Vec::new(),
            folder,
        };

        this.write_configuration()?;
        let etcd = this.start_etcd()?;
        for replica in 0..replicas {
            this.start_api_server(replica, &etcd).await?;
            // The gate tells servers apart by their start time, which the kernel keeps in steps of 10 ms.
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        this.wait_for("/readyz").await?;
        this.start_controller_manager()?;
        let version = this.replicas[0].get("/version").await?;
        let minor: u32 = version["minor"].as_str().context("no minor version")?.parse()?;
        this.routes_by_endpoints = minor < 34;
        if controllers == Controllers::Workloads {
            let flags = "--kubeconfig=controllers.json --leader-elect=false --secure-port=0";
            this.spawn("kube-scheduler", "kube-scheduler", flags)?;
            this.kubelet =
                Some(kubelet::start(this.replicas[0].clone(), this.tunnel.clone()).await?);
        }
        this.wait_for("/api/v1/namespaces/default/serviceaccounts/default").await?;
        Ok(this)
    }

    /// Each API server's own port on loopback.
    pub fn ports(&self) -> &[u16] {
        &self.ports
    }

    /// Where each API server's audit log ends now.
    pub fn audit_ends(&self) -> Vec<u64> {
        let length = |replica| self.audit_log(replica).metadata().map_or(0, |file| file.len());
        (0..self.ports.len()).map(length).collect()
    }

    fn audit_log(&self, replica: usize) -> PathBuf {
        self.folder.path().join(format!("audit-{replica}.log"))
    }

    /// The requests of every user whose name contains `user`, since [`Self::audit_ends`] gave `starts`, oldest first.
    pub fn audit(&self, user: &str, starts: &[u64]) -> Result<Vec<AuditEvent>> {
        let mut events = Vec::new();
        for (replica, start) in starts.iter().enumerate() {
            events.extend(audit::read(&self.audit_log(replica), *start, replica, user)?);
        }
        events.sort_by_key(|event| event.received);
        Ok(events)
    }

    fn write_configuration(&self) -> Result<()> {
        // The last name is how a container, such as SAM local's, calls its host.
        let (serving, signing) = (
            self.ca.server(&["127.0.0.1", "localhost", "host.docker.internal"])?,
            KeyPair::generate()?,
        );
        let authenticator =
            kubeconfig(&format!("http://{AUTHENTICATOR}/authenticate"), &self.ca, json!({}));
        for (name, contents) in [
            ("ca.crt", self.ca.pem()),
            ("serving.crt", serving.pem()),
            ("serving.key", serving.key_pem()),
            ("accounts.key", signing.serialize_pem()),
            ("accounts.pub", signing.public_key_pem()),
            ("audit.json", audit::policy().to_string()),
            ("authenticator.json", authenticator.to_string()),
        ] {
            self.folder.write(name, contents)?;
        }
        Ok(())
    }

    fn start_etcd(&mut self) -> Result<String> {
        let [clients, peers] =
            [free_port()?, free_port()?].map(|port| format!("http://127.0.0.1:{port}"));
        let flags = format!(
            "--data-dir=etcd --unsafe-no-fsync --listen-client-urls={clients} --advertise-client-urls={clients}
             --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"
        );
        self.spawn("etcd", "etcd", &flags)?;
        Ok(clients)
    }

    async fn start_api_server(&mut self, replica: usize, etcd: &str) -> Result<()> {
        let connection = json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": self.tunnel.socket(replica)}}});
        let egress = json!({
            "apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": "cluster", "connection": connection}, {"name": "controlplane", "connection": connection}],
        });
        self.folder.write(&format!("egress-{replica}.json"), egress.to_string())?;

        let port = free_port()?;
        let mut flags = format!(
            "--etcd-servers={etcd} --bind-address=127.0.0.1 --secure-port={port}
             --advertise-address=192.0.2.1 --endpoint-reconciler-type=none --service-cluster-ip-range=10.100.0.0/16
             --tls-cert-file=serving.crt --tls-private-key-file=serving.key --client-ca-file=ca.crt
             --service-account-issuer=https://kubernetes.default.svc
             --service-account-key-file=accounts.pub --service-account-signing-key-file=accounts.key
             --authorization-mode=RBAC --authentication-token-webhook-config-file=authenticator.json
             --authentication-token-webhook-version=v1 --authentication-token-webhook-cache-ttl=0s
             --egress-selector-config-file=egress-{replica}.json --enable-aggregator-routing --allow-privileged
             --audit-policy-file=audit.json --audit-log-path=audit-{replica}.log --audit-log-maxsize=4096"
        );
        if self.is_tuned {
            flags += &metrics::flags();
        }
        self.spawn(&format!("kube-apiserver-{replica}"), "kube-apiserver", &flags)?;
        self.ports.push(port);
        self.replicas.push(Kube::connect(self.master_kubeconfig("sandbox", port)?).await?);
        Ok(())
    }

    fn start_controller_manager(&mut self) -> Result<()> {
        let port = *self.ports.first().context("a control plane needs at least one API server")?;
        self.folder
            .write("controllers.json", self.master_kubeconfig("controllers", port)?.to_string())?;
        let controllers = match self.controllers {
            Controllers::Basic => BASIC_CONTROLLERS.to_owned(),
            Controllers::Workloads => format!("{BASIC_CONTROLLERS},{WORKLOAD_CONTROLLERS}"),
        };
        let flags = format!(
            "--kubeconfig=controllers.json --controllers={controllers} --leader-elect=false --secure-port=0
             --service-account-private-key-file=accounts.key --root-ca-file=ca.crt --kube-api-qps=200 --kube-api-burst=400"
        );
        self.spawn("kube-controller-manager", "kube-controller-manager", &flags)
    }

    fn master_kubeconfig(&self, user: &str, port: u16) -> Result<serde_json::Value> {
        let user = self.ca.client(user, Some("system:masters"))?.kubeconfig_user();
        Ok(kubeconfig(&format!("https://127.0.0.1:{port}"), &self.ca, user))
    }

    fn spawn(&mut self, name: &str, program: &str, flags: &str) -> Result<()> {
        let log = File::create(self.folder.path().join(format!("{name}.log")))?;
        let mut command = tokio::process::Command::new(std::path::absolute(tool(program)?)?);
        command.args(flags.split_whitespace()).current_dir(self.folder.path()).env_clear();
        // Collecting garbage less often trades memory for a faster start.
        command.env("GOGC", "200");
        if self.is_tuned {
            command.envs(THRIFTY_GO);
        }
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        self.processes.push((name.to_owned(), Process::spawn(&mut command)?));
        Ok(())
    }

    /// Waits until every replica serves `path`, unless a process dies first.
    async fn wait_for(&mut self, path: &str) -> Result<()> {
        let served =
            try_join_all(self.replicas.iter().map(|kube| eventually(path, || kube.get(path))));
        let exits = select_all(
            self.processes.iter_mut().map(|(_, process)| Box::pin(process.child.wait())),
        );
        let dead = tokio::select! {
            served = served => return served.map(drop),
            (_, index, _) = exits => index,
        };
        let name = &self.processes[dead].0;
        let log = std::fs::read_to_string(self.folder.path().join(format!("{name}.log")))?;
        let lines: Vec<_> = log.lines().collect();
        bail!(
            "{name} ended while starting:\n{}",
            lines[lines.len().saturating_sub(15)..].join("\n")
        )
    }
}

/// A free port below the kernel's ephemeral range, where no outgoing connection takes it before its server does.
pub(crate) fn free_port() -> Result<u16> {
    std::iter::repeat_with(|| rng().random_range(10_000..32_000))
        .take(100)
        .find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok())
        .context("no free port on loopback")
}
