//! ministack, a CloudFormation engine that runs the real function. EKS stays the scenario's own.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::Method;

use super::send;
use crate::cluster::free_port;
use crate::support::command::Running;
use crate::support::programs::workspace_root;
use crate::{Command, Scenario, eventually};

pub struct Ministack {
    pub process: Running,
    address: String,
    account: String,
}

/// ministack on this port of loopback, with no Docker. Its functions inherit its environment.
pub(super) fn command(scenario: &Scenario, port: u16) -> Command {
    scenario
        .command(workspace_root().join(".tools/ministack/bin/python"))
        .arg(workspace_root().join("integration/src/tooling/run_ministack.py"))
        .envs([
            ("BIND_HOST", "127.0.0.1"),
            ("MINISTACK_HOST", "127.0.0.1"),
            ("GATEWAY_PORT", &port.to_string()),
        ])
        .envs([
            ("IOT_MTLS_ENABLED", "0"),
            ("SFTP_ENABLED", "0"),
            ("DOCKER_HOST", "unix:///nonexistent"),
        ])
        .env("TMPDIR", scenario.folder.path())
        .env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}"))
}

impl Ministack {
    pub async fn start(scenario: &Scenario) -> Result<Self> {
        Self::start_with(scenario, &[]).await
    }

    /// Its functions have these variables too.
    pub async fn start_with(scenario: &Scenario, variables: &[(&str, &str)]) -> Result<Self> {
        let port = free_port()?;
        let (address, account) = (format!("127.0.0.1:{port}"), scenario.aws.account());
        // It gives a function the account's number as its key, and its own secret and token.
        let session = scenario.aws.credentials_with_key(&scenario.aws.function_role(), &account);
        let process = command(scenario, port)
            .env("AWS_ENDPOINT_URL_EKS", scenario.aws.url())
            .env("AWS_SECRET_ACCESS_KEY", session.secret_access_key)
            .env("AWS_SESSION_TOKEN", session.session_token)
            .envs(variables.iter().copied())
            .start()?;
        let this = Self { process, address, account };
        eventually("ministack to listen", || this.cloudformation("ListStacks", &[])).await?;
        Ok(this)
    }

    /// Has a client of AWS, such as SAM, call this engine in the scenario's account.
    pub fn serving(&self, client: Command) -> Command {
        client
            .env("AWS_ENDPOINT_URL", format!("http://{}", self.address))
            .env("AWS_ACCESS_KEY_ID", &self.account)
    }

    /// Runs lines of the manual, with the AWS CLI on PATH.
    pub fn shell(&self, scenario: &Scenario, lines: &str) -> Command {
        let path = format!("{}:/usr/bin:/bin", workspace_root().join(".tools/aws/bin").display());
        self.serving(scenario.command("sh")).env("PATH", path).args(["-ec", lines])
    }

    pub async fn upload(&self, bucket: &str, key: &str, content: Vec<u8>) -> Result<()> {
        self.call("s3", Method::PUT, &format!("/{bucket}"), Bytes::new()).await?;
        self.call("s3", Method::PUT, &format!("/{bucket}/{key}"), content.into()).await.map(drop)
    }

    /// `action` is `CreateStack` or `UpdateStack`. It returns at once.
    pub async fn deploy(
        &self,
        action: &str,
        stack: &str,
        template: &str,
        parameters: &[(&str, &str)],
    ) -> Result<()> {
        let mut fields = vec![("Capabilities.member.1".to_owned(), "CAPABILITY_IAM")];
        for ((key, value), n) in parameters.iter().zip(1..) {
            fields.push((format!("Parameters.member.{n}.ParameterKey"), key));
            fields.push((format!("Parameters.member.{n}.ParameterValue"), value));
        }
        let fields = fields.iter().map(|(key, value)| (key.as_str(), *value));
        let fields =
            Vec::from_iter(fields.chain([("StackName", stack), ("TemplateBody", template)]));
        self.cloudformation(action, &fields).await.map(drop)
    }

    /// Gives the answer's XML.
    pub async fn cloudformation(&self, action: &str, fields: &[(&str, &str)]) -> Result<String> {
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        let form = form
            .extend_pairs([("Action", action), ("Version", "2010-05-15")])
            .extend_pairs(fields)
            .finish();
        self.call("cloudformation", Method::POST, "/", form.into()).await
    }

    /// The text of the first `element` of a stack's description.
    pub async fn describe(&self, stack: &str, element: &str) -> Result<String> {
        let answer = self.cloudformation("DescribeStacks", &[("StackName", stack)]).await?;
        let (_, rest) =
            answer.split_once(&format!("<{element}>")).with_context(|| answer.clone())?;
        Ok(rest.split('<').next().unwrap_or_default().to_owned())
    }

    /// Expects the stack to come to rest with this status, and gives its events.
    pub async fn settles(&self, stack: &str, expected: &str) -> Result<String> {
        let status = eventually("the stack to settle", || async {
            let status = self.describe(stack, "StackStatus").await?;
            ensure!(!status.ends_with("IN_PROGRESS"), "it is {status}");
            Ok(status)
        });
        let status = status.await.with_context(|| self.process.stderr.text())?;
        let events = self.cloudformation("DescribeStackEvents", &[("StackName", stack)]).await?;
        ensure!(
            status == expected,
            "{stack} is {status}: {events}\n{}",
            self.process.stderr.text()
        );
        Ok(events)
    }

    /// It takes the account from the access key, and checks no signature.
    async fn call(&self, service: &str, method: Method, path: &str, body: Bytes) -> Result<String> {
        let scope = format!("{}/20260101/us-east-1/{service}/aws4_request", self.account);
        let media_type =
            if service == "s3" { "application/zip" } else { "application/x-www-form-urlencoded" };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("host", &self.address)
            .header("content-type", media_type)
            .header(
                "authorization",
                format!("AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0"),
            );
        let response = send(&self.address, request.body(body)?).await?;
        let text = String::from_utf8_lossy(response.body()).into_owned();
        ensure!(response.status().is_success(), "{service} answered {}: {text}", response.status());
        Ok(text)
    }
}
