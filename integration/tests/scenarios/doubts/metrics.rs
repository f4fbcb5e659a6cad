//! The pages that only the gate needs are failing.

use std::time::Duration;

use sandbox::cluster::Interference;
use sandbox::{Link, Result, Scenario};

use crate::common::{mentions, start_by_default};
use crate::races::each;

async fn is_a_doubt((page, interference): (&'static str, Interference)) -> Result<()> {
    let scenario = Scenario::new("no-metrics").await?;
    let operator = scenario.operator("widgets").fail_open().install().await?;
    let interceptor = scenario.intercept()?;
    interceptor.interfere(page, interference);

    let gate = start_by_default(&scenario, [operator.webhook_check()]).await?;
    gate.waits_with("probe-forbidden").await?;
    mentions(gate.opens_with("observed").await?.summary(), &[page])?;

    let gate = start_by_default(&scenario, [operator.webhook_check()]).await?;
    gate.waits_with("probe-forbidden").await?;
    interceptor.heal();
    gate.opens_with("proven").await.map(drop)
}

each!(for_a_webhook_that_fails_open, is_a_doubt, {
    counters_that_answer_503: ("/metrics", Interference::Status(503)),
    counters_that_take_11_s: ("/metrics", Interference::Delay(Duration::from_secs(11))),
    servers_that_cannot_be_told_apart: ("/metrics/slis", Interference::Status(503)),
});

#[tokio::test]
async fn a_webhook_that_fails_closed_is_proven_without_them() -> Result<()> {
    let scenario = Scenario::new("no-slis").await?;
    let operator = scenario.operator("widgets").install().await?;
    let interceptor = scenario.intercept()?;
    interceptor.interfere("/metrics/slis", Interference::Status(500));
    operator.backend.set_link_from(1, Link::Refused);

    let gate = start_by_default(&scenario, [operator.webhook_check()]).await?;
    gate.waits_with("connection-refused").await?;
    operator.backend.set_link(Link::Open);
    gate.opens_with("proven").await.map(drop)
}
