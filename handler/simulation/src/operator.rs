//! An operator in a namespace of its name, whose webhook covers that namespace's ConfigMaps.

use serde_json::{Value, json};

use crate::script::Script;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Healthy,
    /// It answers, and a new rollout is unfinished.
    Rolling,
    /// Neither its webhook configuration nor its CRD exists.
    Unregistered,
    NoNamespace,
    NoEndpoints,
    JobFailed,
    /// It answers, and has a CRD that no webhook covers.
    HasCrd,
    /// It answers, and has a CRD whose conversion webhook has no Service.
    DeadConverter,
    /// Only a probe shows the rest.
    Refused,
    RefusedFrom(usize),
    Blocked,
    /// It answers HTTP 500, whatever the object.
    Erroring,
    /// One call in seven is refused.
    Flaky,
    /// It answers, after as long as a webhook may take.
    Slow,
}

/// What a sound webhook does with an object that no user would write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    /// These two befall an object without annotations.
    PatchDoesNotApply,
    Status500,
    /// These two befall any object that is not a user's.
    Status400,
    DropsConnection,
}

#[derive(Clone, Debug)]
pub struct Operator {
    pub name: String,
    pub script: Script<State>,
    pub fails_open: bool,
    pub quirk: Option<Quirk>,
    /// A user's ConfigMap is stored in its namespace.
    pub has_stored_object: bool,
    pub has_crd: bool,
    pub churn: Option<Churn>,
}

/// For half of each period the workload is being scaled, and an old endpoint is terminating.
#[derive(Clone, Copy, Debug)]
pub struct Churn {
    pub period: f64,
    pub starts_moving: bool,
}

impl Operator {
    pub fn new(name: String, script: Script<State>) -> Self {
        let (fails_open, quirk, has_stored_object, has_crd, churn) = Default::default();
        Self { name, script, fails_open, quirk, has_stored_object, has_crd, churn }
    }

    pub fn webhook_check(&self) -> Value {
        json!({"Type": "Webhook", "Namespace": self.name, "Service": "webhook"})
    }

    pub fn operator_check(&self) -> Value {
        json!({"Type": "Operator", "Namespace": self.name, "MinWebhooks": 1})
    }

    pub fn manifest_check(&self, objects: usize) -> Value {
        let items = Vec::from_iter((0..objects).map(|index| users_object(&format!("c{index}"))));
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        json!({"Type": "Manifest", "Namespace": self.name, "Manifest": list.to_string()})
    }

    pub fn job_check(&self) -> Value {
        self.resource_check("batch/v1", "Job")
    }

    pub fn deployment_check(&self) -> Value {
        self.resource_check("apps/v1", "Deployment")
    }

    fn resource_check(&self, api_version: &str, kind: &str) -> Value {
        json!({"Type": "Resource", "ApiVersion": api_version, "Kind": kind, "Namespace": self.name, "Name": "webhook"})
    }

    /// It needs `has_crd`.
    pub fn crd_check(&self) -> Value {
        json!({"Type": "Crd", "Name": format!("widgets.{}.example", self.name)})
    }

    pub(super) fn is_mutating(&self) -> bool {
        self.quirk == Some(Quirk::PatchDoesNotApply)
    }

    /// How many half periods of churn have passed. It is moving while that is odd.
    pub(super) fn moves(&self, now: f64) -> u64 {
        self.churn.map_or(0, |it| (now * 2.0 / it.period) as u64 + u64::from(it.starts_moving))
    }

    pub(super) fn next_change(&self, now: f64) -> Option<f64> {
        let half = self.churn.map(|churn| churn.period / 2.0);
        let next_move = half.map(|half| ((now / half).floor() + 1.0) * half + 1e-6);
        self.script.next_change(now).into_iter().chain(next_move).reduce(f64::min)
    }
}

pub(super) fn users_object(name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "ConfigMap", "data": {"owner": "shop"},
        "metadata": {"name": name, "annotations": {"team": "shop"}},
    })
}
