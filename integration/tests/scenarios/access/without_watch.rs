//! An identity that may not watch. The gate polls instead.

use sandbox::{Result, Scenario};

use super::least_privilege::every_kind_of_check;
use crate::common::side_by_side;
use crate::numbered_races::{Race, play};
use crate::races::each;

#[tokio::test]
async fn every_kind_of_check_is_proven() -> Result<()> {
    let scenario = Scenario::new("no-watch").await?;
    let operator = scenario.operator("widgets").conversion().api_service().install().await?;
    let gate = scenario.gate(every_kind_of_check(&scenario, &operator).await?);
    scenario.grant_printed_access_but(&gate.properties(), "watch", "*").await?;

    gate.start()?.opens_with("proven").await.map(drop)
}

async fn are_held(races: std::ops::RangeInclusive<usize>) -> Result<()> {
    side_by_side(races, async |number| {
        let judge = async |race: Race| {
            let properties = race.scenario.gate([race.check.clone()]).properties();
            race.scenario.grant_printed_access_but(&properties, "watch", "*").await?;
            race.expect_proof().await
        };
        play(number, judge).await
    })
    .await
}

each!(the_races_are_held, are_held, {of_webhooks: 1..=10, of_identity: 11..=16, of_other_kinds: 17..=23});
