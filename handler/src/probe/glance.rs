//! A whole look takes many requests, and while a check is broken they all say the same. A glance
//! repeats only the one that showed the fault, so healing is noticed sooner for the same load.
//! It can keep the gate shut, and never open it.

use std::time::Duration;

use k8s_openapi::api::discovery::v1::EndpointSlice;
use tokio::time::{Instant, timeout};

use crate::cluster::{Api, DryRun, Form, Path};
use crate::model::Finding;
use crate::rules::answer::{Answer, Stage};
use crate::rules::endpoints;

/// Glances stand in for looks at least this long, and longer where looks are slow.
const SHORTEST_STAND: Duration = Duration::from_secs(3);
/// Silence is taken for no change, so a blocked port is not waited out on every try.
const PATIENCE: Duration = Duration::from_secs(1);

/// One request, and the answer that showed the fault.
pub enum Sign {
    /// These EndpointSlices had no ready endpoint.
    NoEndpoints(Path),
    /// The message is left out, since it names whichever Pod and API server were picked.
    Refused(DryRun, Stage),
}

pub enum Glance {
    Same,
    Changed,
    /// Nothing suggests healing, but only a whole look can say what is wrong now.
    Stale,
}

pub struct Standing {
    sign: Sign,
    pub finding: Finding,
    until: Instant,
}

impl Standing {
    pub fn new(sign: Sign, finding: Finding, look_took: Duration) -> Self {
        Self { sign, finding, until: Instant::now() + SHORTEST_STAND.max(look_took * 3) }
    }

    pub async fn glance(&self, api: &Api) -> Glance {
        match timeout(PATIENCE, self.sign.shows(api)).await.unwrap_or(Ok(true)) {
            Ok(false) => Glance::Changed,
            Ok(true) if Instant::now() < self.until => Glance::Same,
            _ => Glance::Stale,
        }
    }
}

impl Sign {
    async fn shows(&self, api: &Api) -> Result<bool, Finding> {
        Ok(match self {
            Self::NoEndpoints(slices) => {
                !endpoints::any_ready(&api.list::<EndpointSlice>(slices, Form::Whole).await?)
            }
            Self::Refused(write, stage) => {
                matches!(api.connect().await?.dry_run(write).await?, Answer::Refused(again) if again.stage == *stage)
            }
        })
    }
}
