//! Joins a plan's checks to its cluster, as the lookout that the wait needs.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use crate::aws::{Aws, Eks, Role};
use crate::checks::Check;
use crate::link::{EksLink, Link, Scene};
use crate::model::{Cause, Finding, Look};
use crate::probe::Memory;
use crate::spec::Properties;
use crate::wait::{Lookout, Terms};

pub struct Session {
    link: Link,
    checks: Vec<(Box<dyn Check>, Memory)>,
    scene: RefCell<Option<Rc<Scene>>>,
}

impl Session {
    pub fn new(link: Link, checks: Vec<Box<dyn Check>>, is_resumed: bool) -> Self {
        let memory = || if is_resumed { Memory::wary() } else { Memory::default() };
        let checks = checks.into_iter().map(|check| (check, memory())).collect();
        Self { link, checks, scene: RefCell::default() }
    }
}

/// The way into the cluster that `ClusterName` names.
pub fn eks_link(aws: &Aws, properties: &Properties) -> Result<EksLink, String> {
    let cluster = properties.cluster_name.as_ref().ok_or("ClusterName is missing")?;
    let role = properties.assume_role_arn.as_ref().map(|arn| Role {
        arn: arn.to_string(),
        external_id: properties.external_id.as_ref().map(ToString::to_string),
    });
    let eks = Eks::new(aws, cluster.name(), properties.region(), role);
    let eks = eks
        .ok_or("no Region is set: give Region, AWS_REGION, or the cluster's ARN as ClusterName")?;
    Ok(EksLink::new(eks, cluster.account()))
}

/// The terms of a wait that may last `available` at most.
pub fn terms(properties: &Properties, available: Duration) -> Terms {
    Terms {
        timeout: properties.timeout().min(available),
        stable_for: properties.stable_for.map(|span| span.0),
        require_proof: properties.require_proof == Some(true),
        is_draining: false,
    }
}

impl Lookout for Session {
    fn checks(&self) -> Vec<(String, Duration)> {
        self.checks.iter().map(|(check, _)| (check.label(), check.hold())).collect()
    }

    async fn begin_round(&self, is_routine: bool) -> Result<(), Finding> {
        self.scene.take();
        let scene = match self.link.scene().await {
            Ok(scene) => scene,
            Err(finding) => return Err(self.link.consider(finding).await),
        };
        scene.view.api.pace.limit(is_routine);
        self.scene.replace(Some(Rc::new(scene)));
        Ok(())
    }

    async fn look(&self, index: usize) -> Look {
        let (check, memory) = &self.checks[index];
        let scene = self.scene.borrow().clone();
        let scene =
            scene.ok_or_else(|| Finding::new(Cause::NoAnswer, "the cluster has not been found"))?;
        match memory.look(&scene.view.api, check.look(&scene, memory)).await {
            Err(finding) => Err(self.link.consider(finding).await),
            proof => proof,
        }
    }

    fn take_load(&self) -> u32 {
        self.scene.borrow().as_ref().map_or(0, |scene| scene.take_load())
    }

    fn unanswered(&self, index: usize) -> Option<Finding> {
        let silent = if self.scene.borrow().is_some() { "the API server" } else { "EKS or STS" };
        let general = || Finding::new(Cause::NoAnswer, format!("{silent} had not answered"));
        Some(self.checks[index].1.unanswered().unwrap_or_else(general))
    }
}
