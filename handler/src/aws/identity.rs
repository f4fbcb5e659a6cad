//! The credentials that the gate shows to EKS and the cluster, renewed before they expire.

use std::cell::{OnceCell, RefCell};
use std::time::{Duration, SystemTime};

use aws_config::Region;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::fault;
use super::own::Aws;
use crate::model::redact::Hidden;
use crate::model::{Cause, Finding, explain};

const LOAD_TIMEOUT: Duration = Duration::from_secs(30);
/// For credentials that do not say when they expire, such as a file that something else rewrites.
const REREAD_AFTER: Duration = Duration::from_secs(600);

#[derive(Clone, Debug)]
pub struct Role {
    pub arn: String,
    pub external_id: Option<String>,
}

pub struct Identity {
    aws: Aws,
    role: Option<Role>,
    sts: OnceCell<aws_sdk_sts::Client>,
    fallback_region: Region,
    /// With the time at which to renew them.
    current: Mutex<Option<(Credentials, Instant)>>,
    secrets: RefCell<Hidden>,
}

impl Identity {
    pub fn new(aws: Aws, role: Option<Role>, fallback_region: Region) -> Self {
        let (sts, current, secrets) = Default::default();
        Self { aws, role, sts, fallback_region, current, secrets }
    }

    /// Renews at half of the lifetime, which leaves the other half for STS to fail in.
    pub async fn credentials(&self) -> Result<Credentials, Finding> {
        let mut current = self.current.lock().await;
        if let Some((credentials, renew_at)) = &*current
            && Instant::now() < *renew_at
        {
            return Ok(credentials.clone());
        }
        match self.obtain().await {
            Ok(fresh) => {
                let lifetime = time_left(&fresh).unwrap_or(REREAD_AFTER * 2);
                *current = Some((fresh.clone(), Instant::now() + lifetime / 2));
                Ok(fresh)
            }
            Err(finding) => {
                let old = current.as_ref().map(|(credentials, _)| credentials.clone());
                old.filter(|old| time_left(old) != Some(Duration::ZERO)).ok_or(self.scrub(finding))
            }
        }
    }

    /// For when AWS has refused credentials that looked valid.
    pub async fn discard(&self) {
        self.current.lock().await.take();
    }

    /// Takes out any key that a server has quoted back.
    pub fn scrub(&self, finding: Finding) -> Finding {
        finding.reworded(|seen| self.secrets.borrow().hide_in(seen))
    }

    /// The ARN that the cluster sees, for a message about access.
    pub async fn principal(&self) -> Option<String> {
        match &self.role {
            Some(role) => Some(role.arn.clone()),
            None => self.sts().get_caller_identity().send().await.ok()?.arn,
        }
    }

    async fn obtain(&self) -> Result<Credentials, Finding> {
        let own = self.own_credentials().await?;
        self.keep_secret(&own);
        let Some(role) = &self.role else { return Ok(own) };

        let request = self.sts().assume_role().role_arn(&role.arn).role_session_name("eks-gate");
        let answer = request.set_external_id(role.external_id.clone()).send().await;
        let answer = answer.map_err(|error| fault::of("sts:AssumeRole", &error))?;
        let session = answer.credentials.ok_or_else(|| {
            Finding::new(Cause::AwsUnavailable, "sts:AssumeRole answered without credentials")
        })?;
        let assumed = Credentials::new(
            session.access_key_id,
            session.secret_access_key,
            Some(session.session_token),
            SystemTime::try_from(session.expiration).ok(),
            "AssumeRole",
        );
        self.keep_secret(&assumed);
        Ok(assumed)
    }

    async fn own_credentials(&self) -> Result<Credentials, Finding> {
        let missing =
            |why: &str| Finding::new(Cause::AwsCredentials, format!("no AWS credentials: {why}"));
        let provider =
            self.aws.config.credentials_provider().ok_or_else(|| missing("none is set"))?;
        let loaded = timeout(LOAD_TIMEOUT, provider.provide_credentials()).await;
        loaded.map_err(|_| missing("loading them timed out"))?.map_err(|e| missing(&explain(&e)))
    }

    fn keep_secret(&self, credentials: &Credentials) {
        for secret in
            credentials.session_token().into_iter().chain([credentials.secret_access_key()])
        {
            self.secrets.borrow_mut().add(secret, "redacted");
        }
    }

    /// In the gate's own Region, which is the one that its VPC may have an endpoint for.
    fn sts(&self) -> &aws_sdk_sts::Client {
        self.sts.get_or_init(|| {
            let region = self.aws.config.region().unwrap_or(&self.fallback_region).clone();
            let config = aws_sdk_sts::config::Builder::from(&self.aws.config).region(region);
            aws_sdk_sts::Client::from_conf(config.build())
        })
    }
}

fn time_left(credentials: &Credentials) -> Option<Duration> {
    Some(credentials.expiry()?.duration_since(SystemTime::now()).unwrap_or_default())
}
