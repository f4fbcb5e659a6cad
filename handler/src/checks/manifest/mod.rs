mod outlook;
mod refusal;
mod send;
mod witness;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use futures::StreamExt;
use futures::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use self::send::Outcome;
use self::witness::Witness;
use super::Check;
use crate::cluster::View;
use crate::input::manifest::{Object, Objects};
use crate::input::names::Label;
use crate::link::Scene;
use crate::model::{Cause, Finding, Look, Patience, Proof, count};
use crate::probe::{self, Brief, Memory};
use crate::rules::grants::{CREATE, Grants, INSPECT_WEBHOOKS, Need};
use crate::rules::kinds::{GroupResource, Served, split_api_version};
use crate::rules::text;

const SIDE_BY_SIDE: usize = 8;
/// After the first look, this many objects are sent again each time, in turn.
const RESENT_EACH_LOOK: usize = 10;
const MAX_TROUBLED: usize = 3;

/// Every object of a manifest would be admitted now, by webhooks that really answered and whose
/// rollouts have finished, whoever owns them.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Manifest {
    /// The objects, as YAML or JSON text: at most 1 MB and 1,000 objects.
    manifest: Objects,
    /// The namespace of objects that name none. Without it, `default`.
    namespace: Option<Label>,
    #[serde(skip)]
    progress: RefCell<Progress>,
}

#[derive(Default)]
struct Progress {
    /// By the object's position. They hold until a look fails or any webhook changes.
    outcomes: BTreeMap<usize, Rc<Outcome>>,
    hook_revisions: Vec<String>,
    next_to_resend: usize,
    /// Objects that were refused lately. They go first, and each is swept: what refused them may
    /// be one replica's stale cache.
    troubled: Vec<usize>,
}

impl Manifest {
    fn objects(&self) -> &[Object] {
        &self.manifest.0
    }

    fn namespace_of<'a>(&'a self, object: &'a Object) -> &'a str {
        object.namespace.as_deref().or(self.namespace.as_deref()).unwrap_or("default")
    }

    /// The CRD in this same manifest that defines the object's kind.
    fn crd_for(&self, object: &Object) -> Option<&Value> {
        let definitions = self
            .objects()
            .iter()
            .filter(|o| o.is("apiextensions.k8s.io", "CustomResourceDefinition"));
        definitions.map(|crd| &crd.body).find(|crd| {
            crd["spec"]["group"] == object.group() && crd["spec"]["names"]["kind"] == *object.kind
        })
    }

    /// The object's resource as that CRD will serve it.
    fn defined_here(&self, object: &Object) -> Option<Served> {
        let (group, version) = split_api_version(&object.api_version);
        let spec = &self.crd_for(object)?["spec"];
        Some(Served {
            resource: GroupResource::new(group, text(&spec["names"]["plural"])),
            version: version.to_owned(),
            kind: object.kind.to_string(),
            namespaced: spec["scope"] != "Cluster",
            has_status: false,
            verbs: Vec::new(),
        })
    }

    async fn prove(&self, view: &View, memory: &Memory) -> Look {
        let look = async {
            self.send_what_is_due(view, memory).await?;
            self.judge(view, memory).await
        };
        look.await.map_err(|(index, finding)| {
            let progress = &mut *self.progress.borrow_mut();
            progress.outcomes.clear();
            if let Some(index) = index.filter(|_| !finding.cause.is_blindness()) {
                progress.troubled.retain(|&other| other != index);
                progress.troubled.insert(0, index);
                progress.troubled.truncate(MAX_TROUBLED);
            }
            finding
        })
    }

    async fn send_what_is_due(
        &self,
        view: &View,
        memory: &Memory,
    ) -> Result<(), (Option<usize>, Finding)> {
        let hooks = view.hooks().await.map_err(|finding| (None, finding))?;
        let (troubled, others) = self
            .progress
            .borrow_mut()
            .due(self.objects().len(), hooks.iter().map(|h| h.revision()).collect());
        for batch in [troubled, others] {
            let sends = batch
                .into_iter()
                .map(async |index| (index, self.send(view, memory, &self.objects()[index]).await));
            let mut sends = futures::stream::iter(sends).buffered(SIDE_BY_SIDE);
            while let Some((index, outcome)) = sends.next().await {
                let outcome = outcome.map_err(|finding| (Some(index), finding))?;
                self.progress.borrow_mut().outcomes.insert(index, Rc::new(outcome));
            }
        }
        Ok(())
    }

    /// Sweeps for each webhook that an admitted object met, and probes those that only others would.
    async fn judge(&self, view: &View, memory: &Memory) -> Result<Proof, (Option<usize>, Finding)> {
        let troubled = self.progress.borrow().troubled.clone();
        let mut outcomes: Vec<_> = self.progress.borrow().outcomes.clone().into_iter().collect();
        outcomes.sort_by_key(|(index, _)| !troubled.contains(index));

        let mut witness = Witness::new(self, view, memory);
        let mut unexercised = BTreeMap::new();
        let mut brief = Brief { unnamed: true, ..Brief::default() };
        let mut admitted = 0;
        for (index, outcome) in &outcomes {
            match &**outcome {
                Outcome::Admitted(sent) => {
                    admitted += 1;
                    match witness.confirm(*index, sent, troubled.contains(index)).await {
                        // The user named no webhook here, so none that fails open holds the gate for good.
                        Err(finding) if finding.cause == Cause::FailsOpen => {
                            witness.proof.doubt(finding.tolerated(Patience::Grace))
                        }
                        confirmed => confirmed.map_err(|finding| (Some(*index), finding))?,
                    }
                }
                Outcome::Excused { doubt, routes, resource } => {
                    doubt.iter().for_each(|doubt| witness.proof.doubt(doubt.clone()));
                    unexercised
                        .extend(routes.iter().map(|route| (route.revision(), route.clone())));
                    if !brief.resources.contains(resource) {
                        brief.resources.push(resource.clone());
                    }
                }
            }
        }
        unexercised.retain(|revision, _| !witness.has_seen(revision));
        let routes = unexercised.into_values().collect();
        let others = probe::exercise(view, memory, routes, &brief)
            .await
            .map_err(|finding| (None, finding))?;

        let mut proof = Proof::of(format!(
            "{admitted} of {} admitted as dry runs",
            count(outcomes.len(), "object")
        ));
        proof.absorb(witness.proof);
        proof.absorb(others);
        Ok(proof)
    }
}

impl Progress {
    /// The objects to send in this look: the troubled ones, then the rest.
    fn due(&mut self, objects: usize, hook_revisions: Vec<String>) -> (Vec<usize>, Vec<usize>) {
        if self.hook_revisions != hook_revisions {
            self.hook_revisions = hook_revisions;
            self.outcomes.clear();
        }
        for _ in 0..RESENT_EACH_LOOK {
            self.outcomes.remove(&self.next_to_resend);
            self.next_to_resend = (self.next_to_resend + 1) % objects.max(1);
        }
        let is_due =
            |index: &usize| !self.outcomes.contains_key(index) && !self.troubled.contains(index);
        (self.troubled.clone(), (0..objects).filter(is_due).collect())
    }
}

impl Check for Manifest {
    fn label(&self) -> String {
        match self.objects() {
            [] => "Manifest".to_owned(),
            [only] => format!("Manifest {only}"),
            [first, rest @ ..] => format!("Manifest {first} and {} more", rest.len()),
        }
    }

    fn look<'a>(&'a self, scene: &'a Scene, memory: &'a Memory) -> LocalBoxFuture<'a, Look> {
        Box::pin(self.prove(&scene.view, memory))
    }

    fn needs() -> Vec<Need> {
        let each_object = [
            Need::All(CREATE, "{resource}"),
            Need::Named(&["get", "patch"], "{resource}", "{name}"),
        ];
        [INSPECT_WEBHOOKS, &each_object].concat()
    }

    fn access(&self, grants: &mut Grants) {
        let needs = Self::needs();
        grants.fill(&needs, &[]);
        for object in self.objects() {
            let defined = self.defined_here(object).map(|served| served.resource);
            let resource =
                defined.unwrap_or_else(|| grants.resource_of(&object.api_version, &object.kind));
            if !resource.is_withheld() {
                let (resource, name) = (resource.to_string(), object.name.as_deref());
                grants.fill(&needs, &[("resource", Some(&resource)), ("name", name)]);
            }
        }
    }
}
