use std::time::Duration;

use futures::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::{Check, IDENTITY_HOLD};
use crate::requirements::{AGENTS, Associated, Context};
use model::input::names::{Label, RoleArn, Subdomain};
use model::rules::grants::{
    Arn, CREATE, EVENTS, Grants, Need, PODS, Permission, READ, ROLES, SERVER_IDENTITY,
};
use model::{Evaluation, Proof};

/// The association exists, its role does not refuse Pod Identity, the agent runs, and every API
/// server gives a new Pod of the account its credentials.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct PodIdentity {
    /// The account's namespace.
    namespace: Label,
    /// The account's name.
    service_account: Subdomain,
    /// The role, or target role, that the association must name.
    role_arn: Option<RoleArn>,
}

impl Check for PodIdentity {
    fn label(&self) -> String {
        format!("PodIdentity {}/{}", self.namespace, self.service_account)
    }

    fn expand<'a>(&'a self, context: &'a Context) -> LocalBoxFuture<'a, Evaluation> {
        Box::pin(async move {
            context.require(Associated {
                namespace: self.namespace.to_string(),
                account: self.service_account.to_string(),
                role: self.role_arn.as_deref().map(str::to_owned),
            });
            Ok(Proof::default())
        })
    }

    fn needs() -> Vec<Need> {
        let mut needs = vec![
            Need::Aws(Permission {
                sid: "FindAssociations",
                actions: &["eks:ListPodIdentityAssociations"],
                on: Arn::Eks("cluster/{cluster}"),
                purpose: "Finding a `PodIdentity` check's association",
            }),
            Need::Aws(Permission {
                sid: "ReadAssociations",
                actions: &["eks:DescribePodIdentityAssociation"],
                on: Arn::Eks("podidentityassociation/{cluster}/*"),
                purpose: "That association's role",
            }),
            ROLES,
            Need::All(CREATE, "pods"),
            SERVER_IDENTITY,
            PODS,
            EVENTS,
        ];
        needs.extend(AGENTS.map(|name| Need::Named(READ, "daemonsets.apps", name)));
        needs
    }

    fn access(&self, grants: &mut Grants) {
        grants.fill(&Self::needs(), &[]);
    }

    fn hold(&self) -> Duration {
        IDENTITY_HOLD
    }

    fn needs_eks(&self) -> bool {
        true
    }
}
