//! An admitted object shows only that one API server let it through. So one object for each set of
//! webhooks goes to every server, and the webhooks that can be skipped must be seen to be called.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use serde_json::Value;

use super::distrust::Distrust;
use super::objects::Manifest;
use super::refusal::unanswered;
use crate::probe::backend::BackendHealth;
use crate::probe::{Route, Sampling, counters, fail_open, repeat};
use crate::requirements::context::{Context, Requirement, Unkeyed};
use crate::requirements::rollout::EndpointsSettled;
use client::kube::{DryRun, Server, Servers};
use model::rules::admission::{Coverage, Hook, Request};
use model::rules::answer::Answer;
use model::rules::counters::Activity;
use model::rules::crd::Definition;
use model::rules::endpoints::Endpoints;
use model::rules::mutation;
use model::{Cause, Doubt, Evaluation, Finding, Proof, Unproven};

/// An object that was admitted. Those that met the same webhooks share one of these.
pub struct Admitted {
    pub manifest: Rc<Manifest>,
    pub index: usize,
    pub write: DryRun,
    pub request: Request,
    pub hooks: Vec<(Rc<Hook>, Coverage)>,
    /// The body of a create that one mutating webhook covers, so that a change to it is that one's.
    pub markable: Option<Value>,
    pub definition: Option<Rc<Definition>>,
    pub distrust: Distrust,
}

impl Hash for Admitted {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // Each server learns of a custom kind in its own time, and matchConditions differ by kind.
        let is_unsure = self.hooks.iter().any(|(_, coverage)| *coverage == Coverage::Unsure);
        let kind_matters = is_unsure
            || self.manifest.expect.is_some()
            || self.definition.is_some()
            || self.distrust != Distrust::None;
        let kind = kind_matters.then_some((&self.request.served, &self.definition));
        (&self.manifest, &self.hooks, kind, self.distrust).hash(state);
    }
}

/// The webhooks that an object met have endpoints that are there to stay.
#[derive(Hash)]
pub struct WebhooksReady(pub Rc<Admitted>);

impl Requirement for WebhooksReady {
    const NAME: &str = "webhooks-ready";

    fn subject(&self) -> Option<String> {
        self.0.hooks.first().map(|(hook, _)| format!("the configuration of webhook {}", hook.name))
    }

    async fn evaluate(&self, context: &Context) -> Evaluation {
        let Admitted { hooks, definition, request, .. } = &*self.0;
        let (mut proof, mut skippable, mut backends) = (Proof::default(), Vec::new(), Vec::new());
        for (hook, coverage) in hooks {
            let can_be_skipped = hook.fails_open || *coverage == Coverage::Unsure;
            match BackendHealth::read(context.reader(), hook.backend.service()).await {
                Ok(health) => {
                    backends.extend(health);
                    skippable.extend(can_be_skipped.then(|| (Rc::clone(hook), *coverage)));
                }
                Err(finding) if finding.cause.is_blindness() || !can_be_skipped => {
                    return Err(finding);
                }
                Err(finding) => proof.unproven.push(skipped(hook, finding)),
            }
        }
        let version = &request.served.version;
        if let Some(route) = definition.as_ref().and_then(|it| Route::conversion_of(it, version)) {
            backends
                .extend(BackendHealth::read(context.reader(), route.backend().service()).await?);
        }

        let endpoints = Unkeyed(backends.iter().map(|health| health.endpoints.clone()).collect());
        context.require(AdmitsEverywhere { admitted: Rc::clone(&self.0), skippable, endpoints });
        backends.into_iter().for_each(|health| {
            context.require(EndpointsSettled { target: health.target, is_probed: true })
        });
        Ok(proof)
    }
}

#[derive(Hash)]
struct AdmitsEverywhere {
    admitted: Rc<Admitted>,
    skippable: Vec<(Rc<Hook>, Coverage)>,
    endpoints: Unkeyed<Vec<Endpoints>>,
}

/// What one dry run shows of the webhooks that can be skipped.
struct Sample {
    is_marked: bool,
    /// Of each in turn, or why the server's counters cannot be read.
    activities: Result<Vec<Activity>, Finding>,
}

impl Requirement for AdmitsEverywhere {
    const NAME: &str = "admits-everywhere";

    fn endpoints(&self) -> &[Endpoints] {
        &self.endpoints.0
    }

    async fn evaluate(&self, context: &Context) -> Evaluation {
        let endpoints = self.endpoints.0.iter().map(|it| it.ready.len()).max().unwrap_or(1);
        let needs_long_run = self.admitted.distrust == Distrust::LongRun;
        if !self.skippable.is_empty() {
            context.reader().distinct_servers().await?;
        }
        let Admitted { manifest, index, hooks, .. } = &*self.admitted;
        let silence =
            unanswered(manifest.object_or_pod(*index), hooks.iter().map(|(hook, _)| hook));
        context.prober.history.silence.replace(silence);
        let through = async |servers: &Servers, server: &Server, count| {
            self.send(context, servers, server, count).await.unwrap_or_else(|it| vec![Err(it)])
        };
        let sampling = Sampling::Thorough { endpoints, needs_long_run };
        let samples = context.prober.on_every_server(sampling, through).await?;

        let mut proof = Proof::default();
        for (position, (hook, coverage)) in self.skippable.iter().enumerate() {
            let each = samples.iter().map(|Sample { is_marked, activities }| {
                let counted = activities.as_ref().map(|all| all[position]);
                fail_open::sample(hook, *coverage, counted, hook.mutating && *is_marked)
            });
            let judged = each
                .collect::<Result<_, _>>()
                .and_then(|each| fail_open::conclude(format_args!("webhook {}", hook.name), each));
            match judged {
                Ok(None) if hook.has_conditions => proof.facts.push(format!(
                    "webhook {} has matchConditions, and was seen to be called",
                    hook.name
                )),
                Ok(unproven) => proof.unproven.extend(unproven),
                // The user named no webhook here, so none that fails open holds the gate for good.
                Err(failing_open) => proof.unproven.push(failing_open.tolerated(Doubt::Bystander)),
            }
        }
        Ok(proof)
    }
}

impl AdmitsEverywhere {
    async fn send(
        &self,
        context: &Context,
        servers: &Servers,
        server: &Server,
        count: usize,
    ) -> Result<Vec<Result<Sample, Finding>>, Finding> {
        let Admitted { manifest, index, write, request, markable, definition, .. } =
            &*self.admitted;
        let prober = &context.prober;
        let marks =
            repeat(count, async || match prober.dry_run(&server.connection, write).await? {
                Answer::Refused(refusal) => Err(manifest
                    .explain(context.reader(), manifest.object_or_pod(*index), request, &refusal)
                    .await?),
                Answer::Accepted(returned) => {
                    manifest.is_as_expected(manifest.object_or_pod(*index), &returned)?;
                    Ok(markable.as_ref().is_some_and(|sent| {
                        mutation::is_visible(sent, &returned, definition.as_deref())
                    }))
                }
                Answer::Exists => Ok(false),
            });
        let (marks, activities) = if self.skippable.is_empty() {
            (marks.await, Ok(Vec::new()))
        } else {
            let (marks, counted) = prober.counted(servers, server, marks).await?;
            let each = |delta: counters::CounterDelta| {
                self.skippable.iter().map(|(hook, _)| delta.activity_of(hook)).collect()
            };
            (marks, counted.map(each))
        };
        let sample = |mark: Result<bool, Finding>| {
            Ok(Sample { is_marked: mark?, activities: activities.clone() })
        };
        Ok(marks.into_iter().map(sample).collect())
    }
}

/// The object was admitted although nobody can answer for this webhook.
fn skipped(hook: &Hook, why: Finding) -> Unproven {
    let name = &hook.name;
    if hook.fails_open {
        return why
            .reworded(|seen| format!("webhook {name} fails open: {seen}"))
            .tolerated(Doubt::Bystander);
    }
    let seen = format!(
        "the matchConditions of webhook {name} passed this object by; {}",
        why.observation()
    );
    Finding::new(Cause::MatchUnsure, seen).tolerated(Doubt::Untestable)
}
