//! What an autoscaler does to a sound operator.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tokio::time::sleep;

use super::Operator;
use crate::Rollout;

impl Operator<'_> {
    /// Gives it the Pods 0 and 1, so that one can move while the other answers.
    pub async fn add_replica(&self) -> Result<()> {
        self.scenario.kube.scale(&self.deployment(), 2).await?;
        self.scenario.kube.set_rollout(&self.deployment(), Rollout::Finished).await?;
        self.backend.set_pods(&[0, 1], &[]).await
    }

    /// Evicts the older of its two Pods. The new one is ready after half of `time`, and the old one gone after all of it.
    pub async fn move_pod(&self, old: usize, time: Duration) -> Result<()> {
        let (kube, deployment) = (&self.scenario.kube, self.deployment());
        self.backend.set_pods(&[old + 1], &[old]).await?;
        kube.set_status(&deployment, json!({"readyReplicas": 1, "availableReplicas": 1})).await?;
        sleep(time / 2).await;
        self.backend.set_pods(&[old + 1, old + 2], &[old]).await?;
        kube.set_rollout(&deployment, Rollout::Finished).await?;
        sleep(time / 2).await;
        self.backend.set_pods(&[old + 1, old + 2], &[]).await
    }
}
