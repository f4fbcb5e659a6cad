//! Sends each object of a manifest as a dry run, or says why it cannot.

use std::rc::Rc;

use futures::TryFutureExt;
use serde_json::Value;

use super::objects::Manifest;
use super::pods::PodMeetsWebhooks;
use super::trial::Trial;
use crate::requirements::context::{Context, Requirement};
use client::kube::{DryRun, Error, Form, Path};
use model::rules::admission::Operation;
use model::rules::answer::{Answer, Refusal, Stage};
use model::rules::{apply, labels};
use model::{Cause, Doubt, Evaluation, Finding, Proof};

pub fn require_admission(context: &Context, manifest: Manifest) {
    let (objects, pods) = (manifest.objects().len(), manifest.pods.len());
    let manifest = Rc::new(manifest);
    for index in 0..objects {
        context.require(Admits { manifest: Rc::clone(&manifest), index });
    }
    // The apply succeeds whatever becomes of the Pods.
    context.doubting(manifest.expect.is_none().then_some(Doubt::Bystander), || {
        for index in objects..objects + pods {
            context.require(PodMeetsWebhooks { manifest: Rc::clone(&manifest), index });
        }
    });
}

/// The object at this position would be admitted.
#[derive(Hash)]
struct Admits {
    manifest: Rc<Manifest>,
    index: usize,
}

impl Requirement for Admits {
    const NAME: &str = "admits";

    async fn evaluate(&self, context: &Context) -> Evaluation {
        let (manifest, reader) = (&self.manifest, context.reader());
        let object = manifest.object_or_pod(self.index);
        let (served, is_served) = match reader.kind(&object.api_version, &object.kind).await {
            Ok(served) => (served, true),
            Err(error @ Error::NotServed(_)) => {
                (manifest.defined_here(object).ok_or(error)?, false)
            }
            Err(error) => return Err(error.into()),
        };
        let (trial, is_aggregated) = futures::try_join!(
            Trial::new(context, manifest, self.index, &served),
            reader.is_aggregated(&object.api_version).err_into(),
        )?;
        if !is_served {
            return Ok(trial.unsendable(Cause::NeedsSibling, "needs the CRD in the same manifest"));
        }
        if is_aggregated {
            return Ok(trial.unsendable(
                Cause::Withheld,
                "belongs to an aggregated API, which may not honour a dry run",
            ));
        }
        if served.resource.is_withheld() {
            return Ok(trial.withheld());
        }
        match trial.namespace().await? {
            Some(namespace) => trial.run(&namespace).await,
            None => Ok(trial.without_namespace()),
        }
    }
}

impl Trial<'_> {
    /// A create, or a forced apply if the object exists.
    async fn run(mut self, namespace: &str) -> Evaluation {
        let (collection, body) = self.placed_in(namespace);
        let create = DryRun::create(collection.clone(), &body);
        let is_always_new =
            namespace != self.manifest.namespace_of(self.object) || apply::is_recreated(&body);
        let path =
            self.object.name.as_ref().filter(|_| !is_always_new).map(|it| collection.join(it));

        // A create that is accepted shows that nothing is stored, which saves looking.
        let mut answer = None;
        if self.manifest.seems_new() && self.webhooks_have_endpoints().await.is_ok() {
            answer = Some(self.send(&create).await?);
        }

        let mut write = create.clone();
        if let Some(path) = &path
            && !matches!(answer, Some(Answer::Accepted(_)))
            && let Some(stored) = self.manifest.look_up(self.reader, path).await?
        {
            self.request.operation = Operation::Update;
            self.request.labels =
                stored.labels.clone().into_iter().chain(self.request.labels).collect();
            self.request.old_labels = Some(stored.labels);
            (write, answer) = (DryRun::apply(path.clone(), &body), None);
        }

        let answer = match answer {
            Some(answer) => answer,
            None => {
                self.webhooks_have_endpoints().await?;
                self.send(&write).await?
            }
        };
        let labels_after = match answer {
            Answer::Accepted(returned) => {
                self.is_as_expected(&returned)?;
                labels::of(&returned)
            }
            Answer::Exists
                if is_always_new && self.manifest.expectation_for(self.object).is_some() =>
            {
                let why = "has a stored twin, so a dry run does not show it as admitted";
                return Ok(self.unsendable(Cause::ApplyDiffers, why));
            }
            Answer::Exists if is_always_new => self.request.labels.clone(),
            Answer::Exists => {
                self.request.operation = Operation::Update;
                let why = "exists, and the gate could not read it to dry-run an update";
                return Ok(self
                    .excused(self.finding(Cause::ProbeForbidden, why).tolerated(Doubt::NoAccess)));
            }
            Answer::Refused(refusal) if self.is_spared(&refusal, path.as_ref()).await? => {
                return Ok(Proof::of(format!(
                    "{} is refused, but an apply leaves it unchanged",
                    self.object
                )));
            }
            Answer::Refused(refusal)
                if self.is_refused_for_leftovers(&refusal, &create).await? =>
            {
                let why = "is valid alone, but not when merged into the stored object";
                return Ok(
                    self.excused(self.finding(Cause::ApplyDiffers, why).tolerated(Doubt::Unjudged))
                );
            }
            Answer::Refused(refusal) => {
                self.distrust_after(&refusal);
                let excuse =
                    self.manifest.excuse(self.reader, self.object, &self.request, &refusal);
                return Ok(self.excused(excuse.await?));
            }
        };
        self.admitted(write, body, &labels_after);
        Ok(Proof::default())
    }

    /// kubectl sends nothing for an object that it would not change, so nothing can deny it.
    async fn is_spared(&self, refusal: &Refusal, path: Option<&Path>) -> Result<bool, Finding> {
        let is_denial =
            matches!(refusal.stage, Stage::Denied { .. } | Stage::Policy | Stage::Schema);
        let Some(path) = path.filter(|_| is_denial && self.request.operation == Operation::Update)
        else {
            return Ok(false);
        };
        self.context.prober.count_request();
        let stored: Option<Value> = self.reader.api.any_server.get(path, Form::Whole).await?;
        let is_custom = self.definition.is_some();
        Ok(stored.is_some_and(|stored| apply::is_unchanged(&self.object.body, &stored, is_custom)))
    }

    /// The gate's apply keeps stored fields that the real one, as their owner, would remove.
    async fn is_refused_for_leftovers(
        &self,
        refusal: &Refusal,
        create: &DryRun,
    ) -> Result<bool, Finding> {
        let is_about_change = ["immutable", "Forbidden", "may not change"]
            .iter()
            .any(|word| refusal.message.contains(word));
        Ok(self.request.operation == Operation::Update
            && refusal.stage == Stage::Schema
            && !is_about_change
            && self.send(create).await? == Answer::Exists)
    }
}
