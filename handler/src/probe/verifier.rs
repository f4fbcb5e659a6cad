//! Proves that one route's backend answers through every API server.

use std::rc::Rc;

use super::attempts::errored;
use super::choice::{Probe, ProbeOptions};
use super::counters::{self, Counted};
use super::history::Chosen;
use super::prober::{Prober, Sampling, repeat};
use super::reach::Reach;
use super::route::Route;
use super::search::{Found, search};
use crate::kube::{Server, Servers};
use crate::model::{Cause, Finding, Unproven};
use crate::rules::admission::Hook;
use crate::rules::endpoints::Endpoints;
use crate::rules::fault;

pub struct WebhookVerifier<'a> {
    pub prober: &'a Prober,
    pub route: &'a Route,
    pub endpoints: Option<&'a Endpoints>,
    pub options: &'a ProbeOptions,
    pub sampling: Sampling,
}

/// What one probe that did not fail shows of the backend.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Sample {
    /// By its answer, its mark on the object, or the server's counters.
    Answered,
    NotCalled(Unproven),
    /// It got past the webhook, and there is no telling how.
    Uncounted(Unproven),
}

impl WebhookVerifier<'_> {
    /// Fails if the backend was called and did not answer. Gives what kept it from being proven.
    pub async fn verify(&self) -> Result<Option<Unproven>, Finding> {
        let Self { prober, route, endpoints, options, .. } = *self;
        let silence = self.diagnose("timed out");
        let silence =
            silence.reworded(|seen| format!("a dry run is still unanswered, as if {seen}"));
        prober.history.silence.replace(Some(silence));

        if let Some(chosen) = self.remembered().await? {
            match self.probe_with(&chosen).await {
                // The probe may be at fault: it was chosen while things were otherwise.
                Err(finding) if calls_for_a_search(&finding, &chosen) => {}
                outcome => return outcome,
            }
        }
        prober.history.chosen.borrow_mut().retain(|(known, _)| known != route);
        let (probe, reach) = match search(prober, route, endpoints, options).await? {
            Found::Probe(probe, reach) => (probe, reach),
            Found::Obstacle(obstacle) => return Ok(Some(obstacle)),
        };
        let chosen = Chosen { probe, needs_counters: matches!(reach, Reach::Passed { .. }) };
        prober.history.chosen.borrow_mut().push((route.clone(), chosen.clone()));
        match reach {
            Reach::Broken(refusal) => Err(self.diagnose(&refusal.message)),
            _ => self.probe_with(&chosen).await,
        }
    }

    pub fn has_chosen(prober: &Prober, route: &Route) -> bool {
        prober.history.chosen.borrow().iter().any(|(known, _)| known == route)
    }

    /// The probe that was chosen before, unless its namespace has been relabelled since.
    async fn remembered(&self) -> Result<Option<Chosen>, Finding> {
        let chosen = self.prober.history.chosen.borrow().clone();
        let chosen = chosen.into_iter().find(|(route, _)| route == self.route).map(|(_, it)| it);
        if let (Some(Chosen { probe, .. }), Some(hook)) = (&chosen, self.route.hook())
            && let Some(namespace) = &probe.namespace
            && hook.namespace_selector != Default::default()
        {
            let now = self.prober.reader.namespace(namespace).await?;
            if now.map(|namespace| namespace.labels.clone()) != probe.request.namespace_labels {
                return Ok(None);
            }
        }
        Ok(chosen)
    }

    async fn probe_with(&self, chosen: &Chosen) -> Result<Option<Unproven>, Finding> {
        let Self { prober, route, .. } = *self;
        let hooks = prober.reader.hooks().await?;
        if chosen.needs_counters {
            prober.reader.distinct_servers().await?;
        }
        let through = async |servers: &Servers, server: &Server, count| {
            let reaches = repeat(count, async || {
                let answer = prober.dry_run(&server.connection, &chosen.probe.write).await?;
                Ok(route.reach(&chosen.probe, answer, &hooks))
            });
            let (reaches, counted) = match chosen.needs_counters {
                false => (reaches.await, None),
                true => match prober.counted(servers, server, reaches).await {
                    Ok((reaches, counted)) => (reaches, Some(counted)),
                    Err(finding) => return vec![Err(finding)],
                },
            };
            let read =
                |reach: Result<Reach, Finding>| self.read(&chosen.probe, reach?, counted.as_ref());
            reaches.into_iter().map(read).collect()
        };
        conclude(route, prober.on_every_server(self.sampling, through).await?)
    }

    fn read(
        &self,
        probe: &Rc<Probe>,
        reach: Reach,
        counted: Option<&Counted>,
    ) -> Result<Sample, Finding> {
        match (reach, self.route.hook()) {
            (Reach::Passed { coverage, is_marked }, Some(hook)) => match counted {
                Some(Ok(delta)) => counters::judge(hook, coverage, delta.activity_of(hook))
                    .map(|unproven| unproven.map_or(Sample::Answered, Sample::NotCalled)),
                _ if is_marked => Ok(Sample::Answered),
                Some(Err(refused)) => Ok(uncounted(hook, refused)),
                None => Err(uneven(self.route)),
            },
            (Reach::Answered | Reach::Passed { .. }, _) => Ok(Sample::Answered),
            (Reach::Errored(refusal), _) => Err(errored(self.route, &refusal)),
            (Reach::Broken(refusal), _) => Err(self.diagnose(&refusal.message)),
            (Reach::Blocked(refusal) | Reach::Short(refusal), _) => {
                let (kind, route) = (&probe.request.served.resource, self.route);
                let seen = format!(
                    "a probe of {kind} reached {route} once, and then got: {}",
                    refusal.message
                );
                Err(Finding::new(Cause::NotStable, seen)
                    .with_fix("The API servers do not agree yet: raise Timeout"))
            }
        }
    }

    fn diagnose(&self, error: &str) -> Finding {
        fault::diagnose(&self.route.to_string(), error, self.route.backend(), self.endpoints)
    }
}

/// What the samples from every server come to.
pub(super) fn conclude(route: &Route, samples: Vec<Sample>) -> Result<Option<Unproven>, Finding> {
    let has_answered = samples.contains(&Sample::Answered);
    match samples.into_iter().find(|sample| *sample != Sample::Answered) {
        Some(Sample::Uncounted(_)) if has_answered => Err(uneven(route)),
        Some(Sample::Uncounted(unproven) | Sample::NotCalled(unproven)) => Ok(Some(unproven)),
        _ => Ok(None),
    }
}

fn calls_for_a_search(finding: &Finding, chosen: &Chosen) -> bool {
    match finding.cause {
        Cause::NotStable | Cause::WebhookError => true,
        Cause::FailsOpen => !chosen.needs_counters,
        _ => false,
    }
}

fn uncounted(hook: &Hook, refused: &Finding) -> Sample {
    Sample::Uncounted(counters::uncounted(hook, refused.clone()))
}

fn uneven(route: &Route) -> Finding {
    Finding::new(
        Cause::FailsOpen,
        format!("{route} left its mark on one probe and not on the next"),
    )
}
