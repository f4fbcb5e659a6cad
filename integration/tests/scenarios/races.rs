//! The races as stories that take a check and an identity, so that every kind of check and of access can be put through them.

use std::time::Instant;

use anyhow::ensure;
use sandbox::cluster::{AuditEvent, pod_env};
use sandbox::{Agent, Gate, Operator, Reply, Result, Scenario, WebhookFault};
use serde_json::{Value, json};

/// Makes a module with one test for each row, which calls `story` with that row's value.
macro_rules! each {
    ($module:ident, $story:expr, { $($name:ident: $row:expr),+ $(,)? }) => {
        mod $module {
            use super::*;
            $(
                #[tokio::test]
                async fn $name() -> sandbox::Result<()> {
                    ($story)($row).await
                }
            )+
        }
    };
}
pub(crate) use each;

/// Sets up who the gate is, given the properties that it is about to get.
pub trait Access: AsyncFn(&Scenario, &Value) -> Result<()> {}
impl<T: AsyncFn(&Scenario, &Value) -> Result<()>> Access for T {}

/// The [`Access`] that a scenario starts with.
pub async fn admin(_: &Scenario, _: &Value) -> Result<()> {
    Ok(())
}

async fn start(
    scenario: &Scenario,
    check: Value,
    timeout: &str,
    access: impl Access,
) -> Result<Gate> {
    let gate = scenario.gate([check]).with("Timeout", timeout);
    access(scenario, &gate.properties()).await?;
    gate.start()
}

/// Fails if the gate sent a write that was not a dry run, or no dry run at all.
pub fn only_dry_runs(scenario: &Scenario) -> Result<()> {
    let writes: Vec<_> = scenario.audit()?.into_iter().filter(|event| event.is_write()).collect();
    ensure!(!writes.is_empty(), "the audit log holds no probe");
    let real: Vec<_> = writes.iter().filter(|write| !write.is_dry_run()).collect();
    ensure!(real.is_empty(), "the gate really wrote: {real:#?}");
    Ok(())
}

/// Fails unless each API server has, since `moment`, answered such a request without an error of its own.
pub fn every_replica_answered(
    scenario: &Scenario,
    moment: Instant,
    is_it: impl Fn(&AuditEvent) -> bool,
) -> Result<()> {
    let requests: Vec<_> = scenario.audit_since(moment)?.into_iter().filter(is_it).collect();
    for replica in 0..scenario.replicas.len() {
        let answered = requests.iter().any(|it| it.replica == replica && it.code < 500);
        ensure!(answered, "API server {replica} answered none of: {requests:#?}");
    }
    Ok(())
}

pub fn webhook_finding(fault: WebhookFault) -> &'static str {
    match fault {
        WebhookFault::NoEndpoints => "no-endpoints",
        WebhookFault::CaMissing => "ca-missing",
        WebhookFault::CaMismatch | WebhookFault::ConversionDown => "ca-mismatch",
        WebhookFault::NotListening | WebhookFault::OneReplicaRefused => "connection-refused",
        WebhookFault::PortBlocked => "port-blocked",
        WebhookFault::KubeletPort => "kubelet-port",
        WebhookFault::RolloutUnfinished => "rollout-unfinished",
        WebhookFault::FailsOpen => "fails-open",
    }
}

/// The gate waits while `fault` lasts and opens once it is healed; then the dependent apply works on every replica.
pub async fn webhook_race(
    fault: WebhookFault,
    check: impl Fn(&Operator) -> Value,
    access: impl Access,
) -> Result<()> {
    let scenario = Scenario::new(&format!("{fault:?}")).await?;
    let operator = scenario.operator("widgets").install_broken(fault).await?;

    let gate = start(&scenario, check(&operator), "10m", access).await?;
    gate.waits_with(webhook_finding(fault)).await?;

    operator.heal().await?;
    gate.opens_with("proven").await?;
    operator.apply_on_every_replica().await?;
    only_dry_runs(&scenario)
}

/// The reply when `fault` is never healed.
pub async fn webhook_left_broken(
    fault: WebhookFault,
    check: impl Fn(&Operator) -> Value,
    access: impl Access,
) -> Result<Reply> {
    let scenario = Scenario::new(&format!("{fault:?}-stays")).await?;
    let operator = scenario.operator("widgets").install_broken(fault).await?;
    // Long enough for a loaded machine to see a webhook time out after 5 s. A fault without a symptom
    // passes once half the time has gone by, counted from when it was first seen.
    let timeout = if fault.symptom().is_some() { "20s" } else { "60s" };
    start(&scenario, check(&operator), timeout, access).await?.reply().await
}

pub const ACCOUNT: &str = "external-dns";

pub fn pod_identity_check(scenario: &Scenario) -> Value {
    let role = scenario.aws.role_arn(ACCOUNT);
    json!({"Type": "PodIdentity", "Namespace": scenario.namespace, "ServiceAccount": ACCOUNT, "RoleArn": role})
}

/// Gives [`ACCOUNT`] its association, known to every replica.
pub fn associate(scenario: &Scenario) {
    scenario.associate(ACCOUNT, &scenario.aws.role_arn(ACCOUNT));
}

/// Fails unless a Pod made now, through any replica, gets Pod Identity's credentials and not IRSA's.
pub async fn pods_are_injected(scenario: &Scenario) -> Result<()> {
    for pod in scenario.pods_on_every_replica(ACCOUNT).await? {
        ensure!(
            pod_env(&pod, "AWS_CONTAINER_CREDENTIALS_FULL_URI").is_some(),
            "not injected: {pod}"
        );
        ensure!(pod_env(&pod, "AWS_ROLE_ARN").is_none(), "injected for IRSA: {pod}");
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdentityFault {
    NoAssociation,
    WrongRole,
    /// The association exists, and no webhook has heard of it.
    NotPropagated,
    /// One webhook has, and the other has not.
    HalfPropagated,
    /// The account has IRSA's annotation too, which wins until the association arrives.
    IrsaInstead,
    AgentNotInstalled,
    AgentNotReady,
}

impl IdentityFault {
    pub fn finding(self) -> &'static str {
        match self {
            Self::NoAssociation => "no-association",
            Self::WrongRole => "wrong-role",
            Self::NotPropagated | Self::HalfPropagated => "not-injected",
            Self::IrsaInstead => "irsa-instead",
            Self::AgentNotInstalled | Self::AgentNotReady => "no-agent",
        }
    }

    fn agent(self) -> Option<Agent> {
        match self {
            Self::AgentNotInstalled => Some(Agent::NotInstalled),
            Self::AgentNotReady => Some(Agent::NotReady),
            _ => None,
        }
    }

    pub async fn stage(self) -> Result<Scenario> {
        let name = format!("{self:?}");
        let scenario = if self.agent().is_some() {
            Scenario::exclusive(&name).await?
        } else {
            Scenario::new(&name).await?
        };
        let (Scenario { namespace, identity_webhook, aws, .. }, role) =
            (&scenario, scenario.aws.role_arn(ACCOUNT));
        scenario.service_account(ACCOUNT, (self == Self::IrsaInstead).then_some(&role)).await?;
        match self {
            Self::NoAssociation => {}
            Self::WrongRole => scenario.associate(ACCOUNT, &aws.role_arn("previous")),
            Self::NotPropagated | Self::IrsaInstead => aws.associate(namespace, ACCOUNT, &role),
            Self::HalfPropagated => {
                aws.associate(namespace, ACCOUNT, &role);
                identity_webhook.replica(0).learn(namespace, ACCOUNT);
            }
            Self::AgentNotInstalled | Self::AgentNotReady => associate(&scenario),
        }
        if let Some(agent) = self.agent() {
            scenario.set_agent(agent).await?;
        }
        Ok(scenario)
    }

    pub async fn heal(self, scenario: &Scenario) -> Result<()> {
        match self {
            Self::NoAssociation | Self::WrongRole => associate(scenario),
            Self::NotPropagated | Self::HalfPropagated | Self::IrsaInstead => {
                scenario.identity_webhook.learn(&scenario.namespace, ACCOUNT);
            }
            Self::AgentNotInstalled | Self::AgentNotReady => {
                scenario.set_agent(Agent::Ready).await?
            }
        }
        Ok(())
    }
}

/// The gate waits while `fault` lasts and opens once it is healed; then every replica injects the next Pod.
pub async fn identity_race(fault: IdentityFault, access: impl Access) -> Result<()> {
    let scenario = fault.stage().await?;

    let gate = start(&scenario, pod_identity_check(&scenario), "10m", access).await?;
    gate.waits_with(fault.finding()).await?;

    fault.heal(&scenario).await?;
    gate.opens_with("proven").await?;
    pods_are_injected(&scenario).await?;
    only_dry_runs(&scenario)
}

/// The reply when `fault` is never healed.
pub async fn identity_left_broken(fault: IdentityFault, access: impl Access) -> Result<Reply> {
    let scenario = fault.stage().await?;
    start(&scenario, pod_identity_check(&scenario), "20s", access).await?.reply().await
}

/// Fails unless `text` gives `finding` and holds each phrase, in any case.
pub fn explains(text: &str, finding: &str, phrases: &[&str]) -> Result<()> {
    for phrase in phrases.iter().copied().chain([format!("[{finding}]").as_str()]) {
        ensure!(
            text.to_lowercase().contains(&phrase.to_lowercase()),
            "{phrase:?} is not in: {text}"
        );
    }
    Ok(())
}
