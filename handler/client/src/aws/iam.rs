//! Roles and OIDC providers. IAM has no endpoint in most VPCs, so the gate does without it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::error::Error;
use std::rc::Rc;

use aws_config::Region;
use aws_sdk_iam::config::IdentityCache;
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use percent_encoding::percent_decode_str;

use super::fault;
use super::identity::Identity;
use super::own::Aws;
use model::Finding;

/// `None` if there is no such thing.
type Found = Option<Rc<str>>;

pub struct Iam {
    config: aws_sdk_iam::config::Builder,
    identity: Rc<Identity>,
    /// The last answer about each name. It stands while IAM fails, or one 503 would open the gate.
    known: RefCell<HashMap<String, Found>>,
    /// Why IAM has never answered. To ask again would cost another timeout.
    unreachable: RefCell<Option<Finding>>,
}

impl Iam {
    pub(super) fn new(aws: &Aws, region: Region, identity: Rc<Identity>) -> Self {
        let config = aws_sdk_iam::config::Builder::from(&aws.config);
        let config = config.region(region).identity_cache(IdentityCache::no_cache());
        Self { config, identity, known: RefCell::default(), unreachable: RefCell::default() }
    }

    /// As JSON text.
    pub async fn trust_policy(&self, role_name: &str) -> Result<Found, Finding> {
        let answer = self.client().await?.get_role().role_name(role_name).send().await;
        let policy = answer.map(|answer| {
            let encoded = answer.role.and_then(|role| role.assume_role_policy_document);
            percent_decode_str(&encoded.unwrap_or_default()).decode_utf8_lossy().into()
        });
        self.record("iam:GetRole", role_name, policy)
    }

    pub async fn has_oidc_provider(&self, arn: &str) -> Result<bool, Finding> {
        let request = self.client().await?.get_open_id_connect_provider();
        let answer = request.open_id_connect_provider_arn(arn).send().await;
        Ok(self.record("iam:GetOpenIDConnectProvider", arn, answer.map(|_| arn.into()))?.is_some())
    }

    fn record<E: ProvideErrorMetadata + Error + 'static>(
        &self,
        action: &str,
        name: &str,
        answer: Result<Rc<str>, SdkError<E, HttpResponse>>,
    ) -> Result<Found, Finding> {
        let mut known = self.known.borrow_mut();
        let found = match answer {
            Ok(found) => Some(found),
            Err(error) if fault::is_not_found(&error) => None,
            Err(error) => {
                let finding = self.identity.scrub(fault::of(action, &error));
                if known.is_empty() && error.raw_response().is_none() {
                    self.unreachable.replace(Some(finding.clone()));
                }
                return known.get(name).cloned().ok_or(finding);
            }
        };
        self.unreachable.take();
        known.insert(name.to_owned(), found.clone());
        Ok(found)
    }

    async fn client(&self) -> Result<aws_sdk_iam::Client, Finding> {
        self.unreachable.borrow().clone().map_or(Ok(()), Err)?;
        let config = self.config.clone().credentials_provider(self.identity.credentials().await?);
        Ok(aws_sdk_iam::Client::from_conf(config.build()))
    }
}
