//! The same lagging server, under the loop that an engineer would write.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use sandbox::{Link, Sandbox, WebhookFault};

use super::plan::REPLICAS;
use crate::peers::{Peers, finished};

const LANES: usize = 4;

/// How many of `trials` ended while one API server could not yet reach the webhook.
pub async fn count_early(sandbox: &Arc<Sandbox>, trials: usize, lag: Duration) -> Result<usize> {
    let lanes =
        (0..LANES).map(|lane| run_lane(sandbox, (lane..trials).step_by(LANES).count(), lag));
    Ok(try_join_all(lanes).await?.into_iter().sum())
}

async fn run_lane(sandbox: &Arc<Sandbox>, trials: usize, lag: Duration) -> Result<usize> {
    let scenario = sandbox.scenario("loop").await?;
    let operator = scenario.operator("widgets").install().await?;
    let (peers, mut early) = (Peers::of_operator(&operator), 0);
    for trial in 0..trials {
        operator.break_with(WebhookFault::NotListening).await?;
        let mut ended = Box::pin(finished(peers.dry_run_loop(&scenario)?));
        operator.backend.set_link_from(trial % REPLICAS, Link::Open);
        let has_ended = tokio::time::timeout(lag, &mut ended).await;
        operator.heal().await?;
        match has_ended {
            Ok(outcome) => early += usize::from(outcome?.is_some()),
            Err(_) => _ = ended.await?,
        }
    }
    Ok(early)
}
