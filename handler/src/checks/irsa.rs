use std::time::Duration;

use futures::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Check, IDENTITY_HOLD};
use crate::cluster::{Form, Path, View};
use crate::input::names::{Label, RoleArn, Subdomain};
use crate::link::Scene;
use crate::model::{Cause, Finding, Look, Proof};
use crate::probe::{Memory, identity};
use crate::rules::grants::{CREATE, Grants, Need, READ, SERVER_IDENTITY};
use crate::rules::injection::{Credentials, ROLE_ANNOTATION};
use crate::rules::text;

/// The account carries the role annotation, and every API server gives a new Pod that very role.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Irsa {
    /// The account's namespace.
    namespace: Label,
    /// The account's name.
    service_account: Subdomain,
    /// The role that the annotation must name.
    role_arn: Option<RoleArn>,
}

impl Irsa {
    async fn prove(&self, view: &View, memory: &Memory) -> Look {
        let role = self.annotated_role(view).await?;
        let admitted = match identity::admit_pod(&view.api, &self.namespace, &self.service_account)
            .await?
        {
            Ok(admitted) => admitted,
            Err(doubt) if doubt.finding.cause == Cause::AccountMissing => return Err(doubt.finding),
            Err(doubt) => return Ok(doubt.into()),
        };
        let has_role = |credentials| {
            let (cause, got) = match credentials {
                Credentials::Irsa { role: given } if given == role => return Ok(()),
                Credentials::Irsa { role: given } => {
                    (Cause::NotInjected, format!("the earlier role {given}"))
                }
                Credentials::PodIdentity => {
                    (Cause::PodIdentityInstead, "Pod Identity credentials".to_owned())
                }
                Credentials::None => (Cause::NotInjected, "no credentials".to_owned()),
            };
            Err(Finding::new(
                cause,
                format!("the account names {role}, but a dry-run Pod got {got}"),
            ))
        };
        admitted.sweep(&view.api, memory, role.clone(), has_role).await?;
        Ok(Proof::of(format!("every dry-run Pod got {role}")))
    }

    async fn annotated_role(&self, view: &View) -> Result<String, Finding> {
        let name = format!("ServiceAccount {}/{}", self.namespace, self.service_account);
        let path = Path::collection("v1", Some(&self.namespace), "serviceaccounts")
            .join(&self.service_account);
        let Some(account) = &*view.get::<Value>(&path, Form::Metadata).await? else {
            return Err(Finding::new(Cause::AccountMissing, format!("{name} does not exist")));
        };
        match (text(&account["metadata"]["annotations"][ROLE_ANNOTATION]), self.role_arn.as_deref())
        {
            ("", _) => Err(Finding::new(Cause::AnnotationMissing, format!("{name} names no role"))),
            (role, Some(wanted)) if role != wanted => {
                Err(Finding::new(Cause::WrongRole, format!("{name} names {role}, not {wanted}")))
            }
            (role, _) => Ok(role.to_owned()),
        }
    }
}

impl Check for Irsa {
    fn label(&self) -> String {
        format!("Irsa {}/{}", self.namespace, self.service_account)
    }

    fn look<'a>(&'a self, scene: &'a Scene, memory: &'a Memory) -> LocalBoxFuture<'a, Look> {
        Box::pin(self.prove(&scene.view, memory))
    }

    fn needs() -> Vec<Need> {
        vec![
            Need::Named(READ, "serviceaccounts", "{ServiceAccount}"),
            Need::All(CREATE, "pods"),
            SERVER_IDENTITY,
        ]
    }

    fn access(&self, grants: &mut Grants) {
        grants.fill(&Self::needs(), &[("ServiceAccount", Some(&self.service_account))]);
    }

    fn hold(&self) -> Duration {
        IDENTITY_HOLD
    }
}
