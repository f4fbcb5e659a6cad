//! A role is not certain to refuse the Pod. Where that cannot be read, the check goes on without it.

use super::context::{Context, Requirement};
use model::input::names::RoleArn;
use model::rules::trust::{self, Trust, WebIdentity};
use model::{Cause, Doubt, Evaluation, Finding, Proof};

#[derive(Hash)]
pub enum Caller {
    PodIdentity { tags_session: bool },
    Irsa { subject: String, audience: String },
}

#[derive(Hash)]
pub struct Trusted {
    pub role: String,
    pub caller: Caller,
}

impl Requirement for Trusted {
    const NAME: &str = "trusted";

    async fn evaluate(&self, context: &Context) -> Evaluation {
        let why = match self.read(context).await {
            Ok(Trust::Admits) => return Ok(Proof::of("the role's trust policy fits")),
            Ok(Trust::Refuses(why)) => {
                let role = &self.role;
                return Err(why.reworded(|part| format!("the trust policy of {role} {part}")));
            }
            Ok(Trust::Unknown(why)) => why,
            Err(finding) if finding.cause.is_blindness() => finding.observation().to_owned(),
            Err(finding) => return Err(finding),
        };
        let unread =
            Finding::new(Cause::AwsUnavailable, format!("the role's trust was not read: {why}"));
        Ok(unread.tolerated(Doubt::TrustUnread).into())
    }
}

impl Trusted {
    async fn read(&self, context: &Context) -> Result<Trust, Finding> {
        let unknown = |why: &str| Ok(Trust::Unknown(why.to_owned()));
        let Some((eks, cluster)) = &context.eks else { return unknown("that needs ClusterName") };
        let Ok(role) = self.role.parse::<RoleArn>() else { return unknown("its ARN is malformed") };
        if role.account() != cluster.account.as_deref() {
            return unknown("it is in another account");
        }
        context.count_aws_call();
        let policy = eks.iam.trust_policy(role.name()).await?;
        let policy = policy
            .ok_or_else(|| Finding::new(Cause::RoleMissing, format!("IAM has no role {role}")))?;

        let (subject, audience) = match &self.caller {
            Caller::PodIdentity { tags_session } => {
                return Ok(trust::of_pod_identity(&policy, *tags_session));
            }
            Caller::Irsa { subject, audience } => (subject, audience),
        };
        let Some(issuer) = &cluster.issuer else {
            return unknown("the cluster has no OIDC issuer");
        };
        let issuer = issuer.trim_start_matches("https://");
        let provider = role.beside(&format!("oidc-provider/{issuer}"));
        context.count_aws_call();
        let exists = eks.iam.has_oidc_provider(&provider).await;
        if exists == Ok(false) {
            let seen = format!("IAM has no OIDC provider {provider}");
            return Err(Finding::new(Cause::NoOidcProvider, seen));
        }
        match trust::of_web_identity(&policy, &WebIdentity { issuer, subject, audience }) {
            Trust::Admits => exists.map(|_| Trust::Admits),
            other => Ok(other),
        }
    }
}
