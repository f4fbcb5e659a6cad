//! An AWS account for the real `cdk` command.
//!
//! ministack runs the stacks and their functions, and holds each function to its role's policies and each role to
//! its trust. Only the cluster is the scenario's, so the functions reach STS and EKS through a relay, which also
//! speaks TLS.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::{HeaderValue, StatusCode};
use serde_json::json;
use tokio::net::TcpStream;

use super::{ministack, send};
use crate::aws::Credentials;
use crate::cluster::free_port;
use crate::support::command::Running;
use crate::support::programs::{built, workspace_root};
use crate::support::proxy::Proxy;
use crate::support::server::{Request, Server, form};
use crate::{Command, Scenario, eventually};

pub struct CdkAccount {
    pub ministack: Running,
    scenario: Arc<Scenario>,
    /// What the account's administrator has in the environment.
    variables: Vec<(&'static str, String)>,
    proxy: Proxy,
    _relays: [Server; 2],
}

impl CdkAccount {
    /// Starts the account, and runs `cdk bootstrap` in it.
    pub async fn start(scenario: &Arc<Scenario>) -> Result<Self> {
        ensure_asset_is_fresh()?;
        let (port, proxy) = (free_port()?, Proxy::start("cdk:cdk")?);
        let (address, account) = (format!("127.0.0.1:{port}"), scenario.aws.account());

        let theirs = (scenario.clone(), address.clone());
        let answer = move |request| {
            let (scenario, address) = theirs.clone();
            let refuse = |error| (StatusCode::BAD_GATEWAY, format!("{error:#}")).into_response();
            async move { relay(&scenario, &address, request).await.unwrap_or_else(refuse) }
        };
        let sts = format!("sts.{}.amazonaws.com", scenario.aws.region());
        let plain = Server::http(None, answer.clone())?;
        let tls = proxy.ca.server(&[&sts, "127.0.0.1"])?.acceptor()?;
        let secure = Server::http(Some(tls), move |mut request: Request| {
            request.headers_mut().insert("x-forwarded-proto", HeaderValue::from_static("https"));
            answer(request)
        })?;
        let secure_url = format!("https://{}", secure.address());
        proxy.route(&format!("{sts}:443"), &secure_url)?;
        let ca = scenario.folder.write("relay.crt", proxy.ca.pem())?.display().to_string();

        let variables = vec![
            ("AWS_ENDPOINT_URL", format!("http://{address}")),
            // The policy of CDK's bucket demands TLS.
            ("AWS_ENDPOINT_URL_S3", secure_url),
            ("AWS_CA_BUNDLE", ca.clone()),
            ("NODE_EXTRA_CA_CERTS", ca),
            ("AWS_ACCESS_KEY_ID", account.clone()),
            ("AWS_SECRET_ACCESS_KEY", "dummy".to_owned()),
            ("AWS_SESSION_TOKEN", String::new()),
            ("HTTPS_PROXY", proxy.url()),
            ("NO_PROXY", "127.0.0.1".to_owned()),
        ];
        let relayed = ["AWS_ENDPOINT_URL_EKS", "AWS_ENDPOINT_URL_STS"];
        let ministack = ministack::command(scenario, port)
            .envs(variables.clone())
            .envs([("AUTH", "true"), ("MINISTACK_ACCOUNT_ID", &account)])
            .envs(relayed.map(|name| (name, format!("http://{}", plain.address()))))
            .env("PATH", path_with_layers(scenario)?)
            // The kubectl handler's /tmp.
            .env("TEST_OUTDIR", scenario.folder.path())
            .env_remove("KUBECONFIG")
            .start()?;
        eventually("ministack to listen", || async { Ok(TcpStream::connect(&address).await?) })
            .await?;

        let scenario = scenario.clone();
        let this = Self { ministack, scenario, variables, proxy, _relays: [plain, secure] };
        let environment = format!("aws://{account}/{}", this.scenario.aws.region());
        this.cdk(&["bootstrap", &environment]).succeed().await?;
        Ok(this)
    }

    /// Has a program act as the account's administrator.
    pub fn sign_in(&self, command: Command) -> Command {
        command.envs(self.variables.clone())
    }

    /// The `cdk` command, with all that would call home turned off.
    pub fn cdk(&self, arguments: &[&str]) -> Command {
        let cdk = self.scenario.command(workspace_root().join("cdk/node_modules/.bin/cdk"));
        self.sign_in(cdk)
            .env("AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED", "true")
            .env("CDK_DISABLE_VERSION_CHECK", "true")
            .env("TMPDIR", self.scenario.folder.path())
            .args(["--no-notices", "--no-lookups", "--no-color"])
            .args(arguments)
    }

    /// The hosts that the command or a function has asked the proxy for. It dials only loopback.
    pub fn outside_hosts(&self) -> BTreeSet<String> {
        self.proxy.targets()
    }
}

/// ministack decides whether a call is allowed. The scenario's cluster then learns of a new session, or is described.
async fn relay(scenario: &Scenario, ministack: &str, request: Request) -> Result<Response> {
    let (aws, response) = (&scenario.aws, send(ministack, request.clone()).await?);
    if request.uri().path() == format!("/clusters/{}", aws.cluster_name())
        && response.status() == StatusCode::NOT_FOUND
    {
        return Ok(Json(json!({"cluster": aws.cluster()})).into_response());
    }
    let mut fields = form(request.body());
    if let Some(role) = fields.remove("RoleArn")
        && response.status().is_success()
    {
        let xml = str::from_utf8(response.body())?;
        let element = |name: &str| {
            let (_, rest) = xml.split_once(&format!("<{name}>")).context(name.to_owned())?;
            anyhow::Ok(rest.split('<').next().unwrap_or_default().to_owned())
        };
        aws.adopt_session(Credentials {
            access_key_id: element("AccessKeyId")?,
            secret_access_key: element("SecretAccessKey")?,
            session_token: element("SessionToken")?,
            session_arn: element("Arn")?,
            expires: Some(element("Expiration")?.parse()?),
            policy: fields.get("Policy").map(|it| serde_json::from_str(it)).transpose()?,
            role,
        });
    }
    Ok(response.map(Body::from))
}

/// A `PATH` on which the programs of the kubectl handler's layers come first.
fn path_with_layers(scenario: &Scenario) -> Result<std::ffi::OsString> {
    let folder = scenario.folder.path().join("layers");
    std::fs::create_dir(&folder)?;
    for name in ["aws", "helm", "kubectl"] {
        std::fs::write(folder.join(name), include_str!("layer_program.sh"))?;
        std::fs::set_permissions(folder.join(name), PermissionsExt::from_mode(0o755))?;
    }
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    Ok(std::env::join_paths([folder].into_iter().chain(std::env::split_paths(&inherited)))?)
}

/// The library deploys its own zip, which cargo alone does not renew.
fn ensure_asset_is_fresh() -> Result<()> {
    let modified = |file: PathBuf| file.metadata()?.modified();
    let zip = modified(workspace_root().join("cdk/assets/eks-gate-x86_64.zip")).ok();
    ensure!(
        zip >= Some(modified(built("bootstrap")?)?),
        "the library's zip is missing or older than bootstrap; run `make cdk-build`"
    );
    Ok(())
}
