//! Each race under each access that a user can get. What is expected is read from docs/access.md.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use sandbox::Result;
use serde_json::Value;

use super::least_privilege::derived;
use crate::common::{mentions, side_by_side};
use crate::numbered_races::{Race, play};
use crate::races::{each, explains};

/// Longer than a check waits for access that may be on its way.
const PAST_THE_GRACE_PERIOD: Duration = Duration::from_secs(34);

/// In the order of the table's columns.
#[derive(Clone, Copy)]
enum Access {
    LeastPrivilege,
    Administrator,
    ReadOnly,
}
use Access::*;

fn documented(number: usize, access: Access) -> Result<&'static str> {
    let mut lines = include_str!("../../../../docs/access.md").lines();
    let row =
        lines.find(|line| line.starts_with(&format!("| {number} |"))).context("no such row")?;
    row.split('|').nth(4 + access as usize).map(str::trim).context("no such column")
}

async fn is_observed(race: Race<'_>) -> Result<()> {
    // Without the counters, all that shows of failing open is the dead port.
    let finding = if race.finding == "fails-open" { "connection-refused" } else { race.finding };
    let gate = race.scenario.gate([race.check]).with("Timeout", "150s").start()?;
    gate.reports(finding).await?;
    gate.stays_shut(PAST_THE_GRACE_PERIOD).await?;
    race.heal.await?;
    explains(gate.opens_with("observed").await?.summary(), "probe-forbidden", &[])
}

async fn is_not_seen(race: Race<'_>) -> Result<()> {
    let gate = |check| race.scenario.gate([check]);
    let strict = gate(race.check.clone()).with("RequireProof", true).start()?;
    let reply = gate(race.check.clone()).start()?.opens_with("observed").await?;
    explains(reply.summary(), "probe-forbidden", &["create", "eks-gate access"])?;
    strict.waits_with("probe-forbidden").await?;
    race.heal.await?;
    // No gate has waited for the API servers to notice.
    tokio::time::sleep(Duration::from_secs(3)).await;
    Ok(())
}

async fn holds((access, races): (Access, RangeInclusive<usize>)) -> Result<()> {
    ensure!(documented(24, access).is_err(), "the table has a race that is not played");
    side_by_side(races, async |number| {
        let judge = async |race: Race| {
            let scenario = race.scenario;
            match access {
                LeastPrivilege => {
                    derived(scenario, &scenario.gate([race.check.clone()]).properties()).await?
                }
                Administrator => {}
                ReadOnly => scenario.grant_read_only_access().await?,
            }
            match documented(number, access)? {
                "`proven`" => race.expect_proof().await,
                "`observed`" => is_observed(race).await,
                "not seen" => is_not_seen(race).await,
                other => bail!("the table says {other}"),
            }
        };
        play(number, judge).await
    })
    .await
}

#[test]
fn the_provider_stack_describes_each_access_as_the_table_does() -> Result<()> {
    let template: Value =
        serde_saphyr::from_str(include_str!("../../../../cfn-templates/provider.yaml"))?;
    let description = template["Parameters"]["ClusterAccess"]["Description"].as_str();
    for (value, access) in
        [("Admin", Administrator), ("Rbac", LeastPrivilege), ("ReadAll", ReadOnly)]
    {
        let column = Vec::from_iter((1..).map_while(|number| documented(number, access).ok()));
        let count = |word| column.iter().filter(|it| **it == word).count();
        let claim = match (count("`proven`"), count("not seen")) {
            (proven, 0) => format!("{value} proves {proven},"),
            (proven, missed) => format!("{value} proves {proven} and misses {missed},"),
        };
        let total = format!("the {} faults", column.len());
        mentions(description.context("no description")?, &[&total, &claim])?;
    }
    Ok(())
}

each!(the_table_is_true, holds, {
    of_webhooks_with_least_privilege: (LeastPrivilege, 1..=10),
    of_identity_with_least_privilege: (LeastPrivilege, 11..=16),
    of_other_kinds_with_least_privilege: (LeastPrivilege, 17..=23),
    of_webhooks_as_administrator: (Administrator, 1..=10),
    of_identity_as_administrator: (Administrator, 11..=16),
    of_other_kinds_as_administrator: (Administrator, 17..=23),
    of_webhooks_read_only: (ReadOnly, 1..=10),
    of_identity_read_only: (ReadOnly, 11..=16),
    of_other_kinds_read_only: (ReadOnly, 17..=23),
});
