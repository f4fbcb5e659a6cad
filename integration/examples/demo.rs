//! Plays the operator race and the Pod Identity race against a real control plane, without the gate and with it.

use std::fmt::Display;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sandbox::cluster::{pod, pod_env};
use sandbox::{ApiError, Gate, Link, Scenario, WebhookFault};
use serde_json::json;
use tokio::time::sleep;

const ACCOUNT: &str = "external-dns";
const CREDENTIALS: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";

/// How long each broken state goes on once the gate has seen it.
const LAG: Duration = Duration::from_millis(1500);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    println!("Starting etcd, two kube-apiservers and the controller manager on loopback.");
    println!("They and the gate are real. AWS and the operator's process are stand-ins.");
    operator_without_the_gate().await?;
    operator_with_the_gate().await?;
    identity_without_the_gate().await?;
    identity_with_the_gate().await
}

async fn operator_without_the_gate() -> Result<()> {
    let scenario = Scenario::new("demo").await?;
    let operator = scenario.operator("widgets").install_broken(WebhookFault::NoEndpoints).await?;

    let timeline = Timeline::begin("An operator, then its resource: without the gate");
    timeline.say("deploy", "The operator's chart is installed. Its Pod is still starting.");
    let refusal =
        scenario.kube.create(&operator.sample()).await.err().context("the race did not happen")?;
    let refusal = refusal.downcast::<ApiError>()?;
    timeline.say("deploy", format!("✗ The Widget is refused: {}", refusal.message));
    Ok(())
}

async fn operator_with_the_gate() -> Result<()> {
    let scenario = Scenario::new("demo").await?;
    let operator = scenario.operator("widgets").install_broken(WebhookFault::NoEndpoints).await?;
    operator.backend.set_link(Link::Refused);

    let timeline = Timeline::begin("An operator, then its resource: with the gate");
    timeline.say("deploy", "The operator's chart is installed. Its Pod is still starting.");
    let gate = scenario.gate([operator.webhook_check()]).start()?;
    timeline.waiting(&gate, "no-endpoints").await?;

    operator.heal().await?;
    timeline.say("cluster", "The Pod reports ready, but it is not listening yet.");
    timeline.waiting(&gate, "connection-refused").await?;

    operator.backend.set_link(Link::Open);
    timeline.say("cluster", "The webhook listens.");
    timeline.opened(&gate).await?;

    operator.apply_on_every_replica().await?;
    timeline.say("deploy", "✓ The Widget is created at the first try, through either API server.");
    Ok(())
}

/// An association that EKS has accepted, and that no identity webhook has heard of yet.
async fn fresh_association(title: &str) -> Result<(Scenario, Timeline)> {
    let scenario = Scenario::new("demo").await?;
    scenario.service_account(ACCOUNT, None).await?;
    scenario.aws.associate(&scenario.namespace, ACCOUNT, &scenario.aws.role_arn(ACCOUNT));

    let timeline = Timeline::begin(title);
    timeline.say(
        "deploy",
        "EKS has created the association. Its identity webhooks have not heard of it.",
    );
    Ok((scenario, timeline))
}

async fn identity_without_the_gate() -> Result<()> {
    let (scenario, timeline) =
        fresh_association("A Pod Identity association, then its Pod: without the gate").await?;
    let pod = scenario.kube.create(&pod(ACCOUNT, ACCOUNT)).await?;
    ensure!(pod_env(&pod, CREDENTIALS).is_none(), "the race did not happen");
    timeline.say(
        "deploy",
        "✗ The Pod is created with no credentials and no error. It would run as the node's role.",
    );
    Ok(())
}

async fn identity_with_the_gate() -> Result<()> {
    let (scenario, timeline) =
        fresh_association("A Pod Identity association, then its Pod: with the gate").await?;
    let Scenario { namespace, identity_webhook, .. } = &scenario;
    let check = json!({"Type": "PodIdentity", "Namespace": namespace, "ServiceAccount": ACCOUNT});
    let gate = scenario.gate([check]).start()?;
    timeline.waiting(&gate, "not-injected").await?;

    identity_webhook.replica(0).learn(namespace, ACCOUNT);
    timeline.say(
        "cluster",
        "One API server's webhook has heard. A single test Pod could now pass by luck.",
    );
    gate.stays_shut(4 * LAG).await?;
    timeline.say("gate", "Still waiting.");

    identity_webhook.replica(1).learn(namespace, ACCOUNT);
    timeline.say("cluster", "The other has heard too.");
    timeline.opened(&gate).await?;

    for pod in scenario.pods_on_every_replica(ACCOUNT).await? {
        pod_env(&pod, CREDENTIALS).context("the gate opened early")?;
    }
    timeline.say("deploy", format!("✓ The Pod gets {CREDENTIALS}, through either API server."));
    Ok(())
}

struct Timeline(Instant);

impl Timeline {
    const WIDTH: usize = 80;

    fn begin(title: &str) -> Self {
        println!("\n{title}");
        Self(Instant::now())
    }

    fn say(&self, who: &str, what: impl Display) {
        let mut margin = format!("{:6.1}s  {who:8}", self.0.elapsed().as_secs_f64());
        let mut line = String::new();
        for word in what.to_string().split_whitespace() {
            if !line.is_empty() && line.chars().count() + word.chars().count() > Self::WIDTH {
                println!("{margin}{}", std::mem::take(&mut line));
                margin = " ".repeat(margin.len());
            }
            line = format!("{line} {word}");
        }
        println!("{margin}{line}");
    }

    async fn waiting(&self, gate: &Gate, finding: &str) -> Result<()> {
        let record = gate.reports(finding).await?;
        self.say("gate", format!("Waiting: {}", record["detail"].as_str().unwrap_or_default()));
        sleep(LAG).await;
        Ok(())
    }

    async fn opened(&self, gate: &Gate) -> Result<()> {
        let reply = gate.opens().await?;
        self.say("gate", format!("{}, {}: {}", reply.status, reply.evidence(), reply.summary()));
        Ok(())
    }
}
