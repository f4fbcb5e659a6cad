//! The Pod Identity agent runs.

use futures::future::try_join_all;

use super::context::{Context, Requirement};
use crate::model::{Cause, Evaluation, Finding, Proof};
use crate::probe::backend;
use crate::rules::eks::Association;

pub const AGENTS: [&str; 3] = [
    "eks-pod-identity-agent",
    "eks-pod-identity-agent-hybrid",
    "eks-pod-identity-agent-hybrid-bottlerocket",
];

#[derive(Hash)]
pub struct AgentRuns {
    /// With no node for the agent, all that can be waited for is that this has had time to spread.
    pub association: Association,
}

impl Requirement for AgentRuns {
    async fn evaluate(&self, context: &Context) -> Evaluation {
        let reader = context.reader();
        let agents =
            try_join_all(AGENTS.map(|name| reader.daemon_set("kube-system", name))).await?;
        let agents: Vec<_> = agents.into_iter().flatten().collect();
        if agents.iter().any(|agent| agent.has_ready_pod) {
            return Ok(Proof::default());
        }
        if let Some(agent) = agents.iter().find(|it| it.wants_pods || it.rolled_out().is_err()) {
            let stuck = backend::rolled_out(reader, agent).await.err();
            let why = stuck.map_or(String::new(), |stuck| format!(": {}", stuck.observation()));
            return Err(Finding::new(
                Cause::NoAgent,
                format!("no Pod Identity agent is ready{why}"),
            ));
        }
        if agents.is_empty() {
            let seen = format!("there is no DaemonSet kube-system/{}", AGENTS[0]);
            return Err(Finding::new(Cause::NoAgent, seen));
        }
        // Waiting for a node could deadlock an autoscaler that needs this very identity to make one.
        let no_nodes = Finding::new(Cause::NoNodes, "there is no node for the agent yet");
        Ok(no_nodes.tolerated(self.association.propagation()).into())
    }
}
