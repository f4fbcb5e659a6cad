//! AWS as the gate's own principal, with its settings from the standard environment.

use std::rc::Rc;
use std::time::Duration;

use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_lambda::primitives::Blob;
use aws_sdk_lambda::types::InvocationType;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorSettings, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_types::body::SdkBody;
use tokio::time::{Instant, timeout_at};

use super::fault;
use super::identity::{Identity, Role};
use model::input::quote;
use model::{Cause, Finding, explain};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct InvokeFailure {
    pub finding: Finding,
    /// Otherwise Lambda may have taken the event, and only its answer is lost.
    pub is_refusal: bool,
}

#[derive(Clone)]
pub struct Aws {
    pub(super) config: SdkConfig,
    connector: SharedHttpConnector,
    /// A function's, which all its calls share.
    identities: Option<Identities>,
}

#[derive(Clone)]
pub struct Identities {
    /// Calls AWS.
    pub caller: Rc<Identity>,
    /// Signs the cluster's token.
    pub signer: Rc<Identity>,
}

impl Aws {
    /// Sends nothing yet. Make one for each invocation: connections die while a function is frozen.
    pub async fn load(profile: Option<&str>) -> Self {
        let connector = SharedHttpConnector::new(
            aws_smithy_http_client::Connector::builder()
                .proxy_config(ProxyConfig::from_env())
                .connector_settings(
                    HttpConnectorSettings::builder().connect_timeout(CONNECT_TIMEOUT).build(),
                )
                .tls_provider(Provider::Rustls(CryptoMode::Ring))
                .build(),
        );
        let shared = connector.clone();
        let client = http_client_fn(move |_, _| shared.clone());
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .http_client(client.clone())
            // The callers retry: they know the deadline, and they report each failure.
            .retry_config(RetryConfig::disabled())
            .timeout_config(TimeoutConfig::builder().operation_timeout(ATTEMPT_TIMEOUT).build());
        if let Some(profile) = profile {
            loader = loader.profile_name(profile);
        }
        let mut config = loader.load().await;
        if let Some(profile) = profile {
            // As in the AWS CLI, a profile that is asked for outranks keys in the environment.
            let settings = ProviderConfig::without_region()
                .with_region(config.region().cloned())
                .with_http_client(client);
            let credentials = ProfileFileCredentialsProvider::builder()
                .configure(&settings)
                .profile_name(profile);
            let credentials = SharedCredentialsProvider::new(credentials.build());
            config = config.into_builder().credentials_provider(credentials).build();
        }
        Self { config, connector, identities: None }
    }

    /// Assumes one role to call AWS, and another to sign the cluster's token. The environment's own
    /// credentials do whichever has none.
    pub fn with_roles(self, caller: Option<Role>, signer: Option<Role>) -> Self {
        let own = Identity::of_environment(self.config.clone());
        let identities = Identities { caller: own.assuming(caller), signer: own.assuming(signer) };
        Self { identities: Some(identities), ..self }
    }

    /// A gate's own `role` does both jobs.
    pub(super) fn identities(&self, role: Option<Role>, cluster_region: &Region) -> Identities {
        let usual = self.identities.clone().unwrap_or_else(|| {
            // The gate's own Region is the one that its VPC may have an STS endpoint for.
            let region = self.config.region().unwrap_or(cluster_region).clone();
            let own = Identity::of_environment(self.config.to_builder().region(region).build());
            Identities { caller: Rc::clone(&own), signer: own }
        });
        if role.is_none() {
            return usual;
        }
        let assumed = usual.caller.assuming(role);
        Identities { caller: Rc::clone(&assumed), signer: assumed }
    }

    async fn config_of_caller(&self) -> Result<SdkConfig, Finding> {
        let Some(Identities { caller, .. }) = &self.identities else {
            return Ok(self.config.clone());
        };
        let credentials = SharedCredentialsProvider::new(caller.credentials().await?);
        Ok(self.config.to_builder().credentials_provider(credentials).build())
    }

    /// Fails if the shared files can be read, and have no such profile.
    pub async fn find_profile(name: &str) -> Result<(), String> {
        let (files, environment, paths) = Default::default();
        match aws_config::profile::load(&files, &environment, &paths, None).await {
            Ok(profiles) if profiles.get_profile(name).is_none() => {
                Err(format!("there is no AWS profile {} in ~/.aws", quote(name)))
            }
            _ => Ok(()),
        }
    }

    pub async fn describe_stack(&self, stack_id: &str) -> Result<String, Finding> {
        let client = aws_sdk_cloudformation::Client::new(&self.config_of_caller().await?);
        let answer = client.describe_stacks().stack_name(stack_id).send().await;
        let answer = answer.map_err(|error| fault::of("cloudformation:DescribeStacks", &error))?;
        let status = answer.stacks().first().and_then(|stack| stack.stack_status());
        Ok(status.map(ToString::to_string).unwrap_or_default())
    }

    /// Waits for credentials until `send_by`, and then for the answer for as long as the caller
    /// does: to give up is to lose it.
    pub async fn invoke_asynchronously(
        &self,
        function: &str,
        payload: &str,
        send_by: Instant,
    ) -> Result<(), InvokeFailure> {
        let config = timeout_at(send_by, self.config_of_caller()).await.unwrap_or_else(|_| {
            Err(Finding::new(Cause::AwsUnavailable, "sts:AssumeRole did not answer"))
        });
        let config = config.map_err(|finding| InvokeFailure { finding, is_refusal: true })?;
        let config = aws_sdk_lambda::config::Builder::from(&config);
        let config = config.timeout_config(TimeoutConfig::disabled()).build();
        let request = aws_sdk_lambda::Client::from_conf(config)
            .invoke()
            .function_name(function)
            .invocation_type(InvocationType::Event)
            .payload(Blob::new(payload));
        request.send().await.map(drop).map_err(|error| InvokeFailure {
            finding: fault::of("lambda:InvokeFunction", &error),
            is_refusal: fault::is_refusal(&error),
        })
    }

    /// Sends the URL byte for byte and no Content-Type, since both are signed. Gives the status.
    pub async fn put_presigned(&self, url: &str, body: &str) -> Result<u16, String> {
        let request = http::Request::put(url)
            .header(http::header::CONTENT_LENGTH, body.len())
            .body(SdkBody::from(body))
            .map_err(|error| explain(&error))?;
        let request = HttpRequest::try_from(request).map_err(|error| explain(&error))?;
        let response = self.connector.call(request).await.map_err(|error| explain(&error))?;
        Ok(response.status().as_u16())
    }
}
