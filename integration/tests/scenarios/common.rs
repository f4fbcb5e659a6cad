//! Small things that many stories need.

use std::fmt::Debug;

use anyhow::{Context, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use sandbox::aws::Role;
use sandbox::support::server::Server;
use sandbox::{Gate, GateBuilder, Identity, Result, Scenario};
use serde_json::{Value, json};

/// In seconds, the least `Timeout` for a gate that must run out of time with the right finding. It counts from the event,
/// and on a busy machine the function's start and first look take over 10 s. A gate with a grace period needs twice this.
pub const TIME_TO_LOOK: u64 = 24;

/// The finding of [`late_check`].
pub const LATE: &str = "account-missing";

/// A check that waits until [`arrive`].
pub fn late_check(scenario: &Scenario) -> Value {
    json!({"Type": "ServiceAccount", "Namespace": scenario.namespace, "Name": "late"})
}

pub async fn arrive(scenario: &Scenario) -> Result<()> {
    scenario.service_account("late", None).await.map(drop)
}

/// `gate`, started with the RBAC that `eks-gate access` prints for it and no more.
pub async fn start_confined(scenario: &Scenario, gate: GateBuilder<'_>) -> Result<Gate> {
    scenario.grant_printed_access(&gate.properties()).await?;
    gate.start()
}

/// The same for a gate that has these checks and no other setting.
pub async fn start_by_default(
    scenario: &Scenario,
    checks: impl IntoIterator<Item = Value>,
) -> Result<Gate> {
    start_confined(scenario, scenario.gate(checks)).await
}

/// Times `TEST_THREADS`, this bounds the load on the shared API servers.
const ROWS_AT_ONCE: usize = 4;

/// Tells `story` for each row, a few at once, for stories that mostly wait. Each may open a scenario of its own.
pub async fn side_by_side<Row: Debug>(
    rows: impl IntoIterator<Item = Row>,
    story: impl AsyncFn(Row) -> Result<()>,
) -> Result<()> {
    let tell = async |row| {
        let label: String = format!("with {row:?}").chars().take(200).collect();
        story(row).await.context(label)
    };
    stream::iter(rows).map(tell).buffer_unordered(ROWS_AT_ONCE).try_collect().await
}

/// Fails unless `text` holds each phrase.
pub fn mentions(text: &str, phrases: &[&str]) -> Result<()> {
    for phrase in phrases {
        ensure!(text.contains(phrase), "{phrase:?} is not in: {text}");
    }
    Ok(())
}

/// Lets the function's role do everything but `action`.
pub fn deny(scenario: &Scenario, action: &str) {
    let statements = json!([
        {"Effect": "Allow", "Action": "*", "Resource": "*"},
        {"Effect": "Deny", "Action": action, "Resource": "*"},
    ]);
    scenario.aws.set_policy(&scenario.aws.function_role(), json!({"Statement": statements}));
}

/// Leaves the cluster to one role, which the function may assume, and gives its ARN.
pub fn only_through_a_role(scenario: &Scenario, role: Role) -> String {
    let (aws, arn) = (&scenario.aws, scenario.aws.role_arn("deployer"));
    // Trust in the account leaves it to the function's own policy.
    aws.add_role(Role { arn: arn.clone(), trusts: vec![aws.arn("iam", "root")], ..role });
    aws.revoke(&aws.function_role());
    aws.grant(&arn, Identity::Admin);
    arn
}

/// A port that closes every connection.
pub fn dead_end() -> Result<Server> {
    Server::tcp(|_| async { Ok(()) })
}

/// Makes DescribeCluster give this server's address.
pub fn move_endpoint(scenario: &Scenario, server: &Server) {
    let url = format!("https://{}", server.address());
    scenario.aws.edit_cluster(|cluster| cluster["endpoint"] = url.into());
}

pub fn set_cluster_status(scenario: &Scenario, status: &str) {
    scenario.aws.edit_cluster(|cluster| cluster["status"] = status.into());
}
