//! Sends a Pod of each workload as a dry run.

use std::rc::Rc;

use super::objects::Manifest;
use super::trial::Trial;
use crate::probe::object::with_usual_metadata;
use crate::requirements::context::{Context, Requirement};
use client::kube::DryRun;
use model::rules::answer::{Answer, Refusal, Stage};
use model::rules::labels;
use model::{Cause, Doubt, Evaluation, Proof};

/// The webhooks that a workload's Pods will meet answer. Only `Expect` asks what they answer.
#[derive(Hash)]
pub struct PodMeetsWebhooks {
    pub manifest: Rc<Manifest>,
    pub index: usize,
}

impl Requirement for PodMeetsWebhooks {
    const NAME: &str = "pod-meets-webhooks";

    async fn evaluate(&self, context: &Context) -> Evaluation {
        let pods = context.reader().kind("v1", "Pod").await?;
        let trial = Trial::new(context, &self.manifest, self.index, &pods).await?;
        if self.manifest.expect.is_some() {
            return trial.expect_of_pod().await;
        }
        if trial.covering(&trial.request).next().is_none() {
            return Ok(Proof::default());
        }
        let namespace = trial.namespace().await?;
        let home = self.manifest.namespace_of(trial.object);
        let (collection, body) = trial.placed_in(namespace.as_deref().unwrap_or(home));
        let create = DryRun::create(collection, &body);
        match trial.send(&create).await? {
            Answer::Refused(Refusal { stage: Stage::Rbac, .. }) => {}
            Answer::Accepted(pod) if namespace.is_some() => {
                trial.admitted(create, body, &labels::of(&pod))
            }
            // Its account may be in the same manifest, or a quota may be full of its predecessors.
            _ => trial.probe_webhooks(),
        }
        Ok(Proof::default())
    }
}

impl Trial<'_> {
    async fn expect_of_pod(self) -> Evaluation {
        let Some(namespace) = self.namespace().await? else { return Ok(self.without_namespace()) };
        self.webhooks_have_endpoints().await?;
        let (collection, mut body) = self.placed_in(&namespace);
        let mut create = DryRun::create(collection.clone(), &body);
        let mut answer = self.send(&create).await?;

        // Its account may come with the manifest. Few mutations depend on that, so try without it.
        let lacks_account =
            matches!(answer, Answer::Refused(Refusal { stage: Stage::NoAccount, .. }));
        if lacks_account && let Some(spec) = body["spec"].as_object_mut() {
            spec.retain(|field, _| !field.starts_with("serviceAccount"));
            create = DryRun::create(collection.clone(), &body);
            answer = self.send(&create).await?;
        }
        // A controller adds to a template's metadata, and a webhook may count on that.
        if matches!(&answer, Answer::Refused(refusal) if refusal.may_be_about_the_object()) {
            body = with_usual_metadata(body);
            create = DryRun::create(collection, &body);
            answer = self.send(&create).await?;
        }
        let is_stand_in = lacks_account || namespace != self.manifest.namespace_of(self.object);

        let why = match answer {
            Answer::Accepted(pod) => match self.is_as_expected(&pod) {
                Ok(()) => {
                    self.admitted(create, body, &labels::of(&pod));
                    return Ok(Proof::default());
                }
                Err(finding) if is_stand_in => finding.reworded(|seen| {
                    format!("{seen}; its own account or namespace does not exist yet")
                }),
                Err(finding) => return Err(finding),
            },
            Answer::Refused(refusal) => {
                self.distrust_after(&refusal);
                let why = self.manifest.explain(self.reader, self.object, &self.request, &refusal);
                match refusal.stage {
                    Stage::CallFailed { .. } if !refusal.may_be_about_the_object() => {
                        return Err(why.await?);
                    }
                    Stage::Rbac => {
                        return Ok(self.excused(why.await?.tolerated(Doubt::NoAccess)));
                    }
                    _ => why.await?,
                }
            }
            Answer::Exists => {
                return Err(self.finding(Cause::NotStable, "got a name that is taken"));
            }
        };
        Ok(self.excused(why.tolerated(Doubt::MadeUpObject)))
    }
}
