use futures::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::Check;
use crate::requirements::{Context, TokenIssued};
use model::input::names::{Label, Subdomain};
use model::rules::grants::{Grants, Need, READ};
use model::{Cause, Evaluation, Finding, Proof, digest};

/// The account exists and, if a token Secret is named, that is filled in for this very account.
/// The token is never fetched.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ServiceAccount {
    /// The account's namespace.
    namespace: Label,
    /// The account's name.
    name: Subdomain,
    /// A Secret of type `kubernetes.io/service-account-token` in the same namespace.
    token_secret: Option<Subdomain>,
}

impl Check for ServiceAccount {
    fn label(&self) -> String {
        format!("ServiceAccount {}/{}", self.namespace, self.name)
    }

    fn expand<'a>(&'a self, context: &'a Context) -> LocalBoxFuture<'a, Evaluation> {
        Box::pin(async move {
            let account = context.reader().account(&self.namespace, &self.name).await?;
            let Some(account) = account.filter(|account| !account.is_being_deleted) else {
                return Err(Finding::new(
                    Cause::AccountMissing,
                    "the ServiceAccount does not exist",
                ));
            };
            let Some(secret) = &self.token_secret else {
                return Ok(Proof {
                    subject: digest(&account.uid),
                    ..Proof::of("the account exists")
                });
            };
            context.require(TokenIssued {
                namespace: self.namespace.to_string(),
                secret: secret.to_string(),
                account_uid: account.uid.clone(),
            });
            Ok(Proof::default())
        })
    }

    fn needs() -> Vec<Need> {
        vec![
            Need::Named(READ, "serviceaccounts", "{Name}"),
            Need::Secret { namespace: "{Namespace}", name: "{TokenSecret}" },
        ]
    }

    fn access(&self, grants: &mut Grants) {
        let values = [
            ("Namespace", Some(&*self.namespace)),
            ("Name", Some(&*self.name)),
            ("TokenSecret", self.token_secret.as_deref()),
        ];
        grants.fill(&Self::needs(), &values);
    }
}
