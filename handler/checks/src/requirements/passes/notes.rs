//! What is remembered of objects as they are judged, since an evaluation sees only the last state.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::criteria::{Criteria, Judged, Verdict};
use model::rules::kinds::Served;
use model::rules::rollout::{Completion, Workload};
use model::rules::{secrets, text};
use model::{Outputs, digest};

#[derive(Default)]
pub struct Notes {
    /// By `namespace/name/`. A Job may complete and be removed between two evaluations.
    finished: RefCell<BTreeMap<String, Finished>>,
    rollouts: RefCell<HashMap<u64, Completion>>,
}

#[derive(Default)]
pub struct Finished {
    pub ids: BTreeSet<u64>,
    pub outputs: Outputs,
}

impl Notes {
    /// `None` if it is no match.
    pub fn judge(&self, criteria: &Criteria, served: &Served, mut object: Value) -> Option<Judged> {
        if served.resource.is_secrets() {
            secrets::strip(&mut object);
        }
        let metadata = &object["metadata"];
        let id = digest(&metadata["uid"]);
        let workload = Workload::of(&served.resource.group, &served.kind, &object);
        let has_rolled_out = workload.as_ref().is_some_and(|workload| {
            self.rollouts.borrow_mut().entry(id).or_default().lasts(workload, i32::MAX)
        });
        let (verdict, outputs) = criteria.judge(served, &object, has_rolled_out)?;
        if verdict == Verdict::Finished {
            let name = format!("{}/{}/", text(&metadata["namespace"]), text(&metadata["name"]));
            let mut all = self.finished.borrow_mut();
            let finished = all.entry(name).or_default();
            finished.ids.insert(id);
            finished.outputs.clone_from(&outputs);
        }
        Some(Judged { id, template: workload.map(|workload| workload.template), verdict, outputs })
    }

    /// Those whose `namespace/name/` begins so.
    pub fn finished_under(&self, prefix: &str) -> Finished {
        let (all, mut found) = (self.finished.borrow(), Finished::default());
        let from = all.range(prefix.to_owned()..);
        for (_, finished) in from.take_while(|(name, _)| name.starts_with(prefix)) {
            found.ids.extend(&finished.ids);
            found.outputs.extend(finished.outputs.clone());
        }
        found
    }
}
