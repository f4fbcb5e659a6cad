//! The API servers behind the cluster's address change, and so do the connections to them.

use std::time::Duration;

use sandbox::{Link, Result, Scenario, WebhookFault};
use serde_json::json;

use crate::common::{LATE, arrive, late_check, start_confined};
use crate::races::each;

const HOLD: Duration = Duration::from_secs(4);

/// The hold begins with the first API server alone, and ends with `replicas`. The second cannot reach the webhook.
async fn during_the_hold(replicas: &[usize]) -> Result<()> {
    let scenario = Scenario::new("new-server").await?;
    let operator = scenario.operator("widgets").install().await?;
    operator.backend.set_link_from(1, Link::Refused);
    scenario.endpoint.set_replicas(&[0]);
    let gate = scenario.gate([operator.webhook_check()]).with("StableFor", HOLD.as_secs());
    let gate = start_confined(&scenario, gate).await?;
    gate.reports_ready("Webhook").await?;

    scenario.endpoint.set_replicas(replicas);
    gate.reports("connection-refused").await?;
    gate.stays_shut(HOLD + Duration::from_secs(1)).await?;

    operator.backend.set_link(Link::Open);
    gate.opens_with("proven").await?;
    operator.apply_on_every_replica().await
}

each!(a_broken_server_holds_the_gate, during_the_hold, {
    when_it_joins: &[0, 1],
    when_it_replaces_another: &[1],
});

#[tokio::test]
async fn what_heals_while_every_connection_is_cut_is_seen_afterwards() -> Result<()> {
    let scenario = Scenario::new("watch-drops").await?;
    let operator = scenario.operator("widgets").install_broken(WebhookFault::NoEndpoints).await?;
    let gate = scenario.gate([operator.operator_check(), late_check(&scenario)]);
    // A minute would let a periodic reconnection hide a watch that never came back.
    let gate = start_confined(&scenario, gate.with("Timeout", "55s")).await?;
    tokio::try_join!(gate.waits_with("no-endpoints"), gate.waits_with(LATE))?;

    scenario.endpoint.set_replicas(&[]);
    operator.heal().await?;
    arrive(&scenario).await?;
    scenario.endpoint.set_replicas(&[0, 1]);

    gate.opens_with("proven").await?;
    operator.apply_on_every_replica().await
}

/// Too short to let each of eight connections time out in turn.
const ONE_TIMEOUT: &str = "55s";

#[tokio::test]
async fn silent_connections_do_not_hide_an_object_that_arrives() -> Result<()> {
    let scenario = Scenario::new("silent-watch").await?;
    let names: Vec<_> = (0..8).map(|index| format!("late-{index}")).collect();
    let check =
        |name| json!({"Type": "ServiceAccount", "Namespace": scenario.namespace, "Name": name});
    let gate = scenario.gate(names.iter().map(check)).with("Timeout", ONE_TIMEOUT);
    let gate = start_confined(&scenario, gate).await?;
    gate.waits_with(LATE).await?;

    scenario.endpoint.silence_connections();
    for name in &names {
        scenario.service_account(name, None).await?;
    }

    gate.opens_with("proven").await.map(drop)
}

#[tokio::test]
async fn silent_connections_do_not_hide_a_webhook_that_heals() -> Result<()> {
    let scenario = Scenario::new("silent-probe").await?;
    let operator = scenario.operator("widgets").install_broken(WebhookFault::NotListening).await?;
    let gate = scenario.gate([operator.operator_check()]).with("Timeout", ONE_TIMEOUT);
    let gate = start_confined(&scenario, gate).await?;
    gate.waits_with("connection-refused").await?;

    scenario.endpoint.silence_connections();
    operator.heal().await?;

    gate.opens_with("proven").await?;
    operator.apply_on_every_replica().await
}
