//! Stacks that were deployed with RBAC that has no `watch`.

use anyhow::ensure;
use sandbox::{Result, Scenario};

use super::fixture;
use crate::access::least_privilege::every_kind_of_check;
use crate::common::side_by_side;
use crate::numbered_races::{Race, play};
use crate::races::each;

pub async fn grant(scenario: &Scenario, name: &str) -> Result<()> {
    let text = fixture(scenario, &format!("rbac/{name}.yaml"))?;
    ensure!(!text.contains("watch"), "{name}.yaml has been brought up to date");
    scenario.grant_access(&serde_saphyr::from_multiple(&text)?).await
}

#[tokio::test]
async fn every_kind_of_check_is_proven() -> Result<()> {
    let scenario = Scenario::new("old-rbac").await?;
    let operator = scenario.operator("widgets").conversion().api_service().install().await?;
    let checks = every_kind_of_check(&scenario, &operator).await?;
    grant(&scenario, "every-check").await?;

    scenario.gate(checks).start()?.opens_with("proven").await.map(drop)
}

async fn are_held(races: std::ops::RangeInclusive<usize>) -> Result<()> {
    side_by_side(races, async |number| {
        let rbac = match number {
            ..=10 => "operator",
            11..=15 => "pod-identity",
            16 => "irsa",
            17 => "manifest-service",
            18 => "webhook",
            19 => "crd",
            20 => "manifest-widget",
            21 => "operator-api-service",
            22 => "resource",
            _ => "service-account",
        };
        let judge = async |race: Race| {
            grant(race.scenario, rbac).await?;
            race.expect_proof().await
        };
        play(number, judge).await
    })
    .await
}

each!(the_races_are_held, are_held, {of_webhooks: 1..=10, of_identity: 11..=16, of_other_kinds: 17..=23});
