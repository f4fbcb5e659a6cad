//! Proves that one route's backend answers through every API server.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use super::attempts::{errored, judge_errors};
use super::choice::{Probe, ProbeOptions};
use super::counters::Counted;
use super::fail_open::{self, Sample, conclude, uneven};
use super::prober::{Prober, Sampling, repeat};
use super::reach::Reach;
use super::route::Route;
use super::search::{Found, Search};
use client::kube::{Server, Servers};
use model::rules::counters::Activity;
use model::rules::endpoints::Endpoints;
use model::rules::fault;
use model::{Cause, Finding, Unproven};

/// After this, an object may have been stored that a webhook would answer.
const SPARES_LIFETIME: Duration = Duration::from_secs(30);
/// A webhook that takes this long to fail open has timed out, which no other object would change.
const TIMED_OUT: Duration = Duration::from_secs(1);

pub struct WebhookVerifier<'a> {
    pub prober: &'a Prober,
    pub route: &'a Route,
    pub endpoints: Option<&'a Endpoints>,
    pub options: &'a ProbeOptions,
    pub sampling: Sampling,
}

/// The probe that gets to a route's backend, so that the search for one is not repeated.
#[derive(Clone)]
struct Chosen {
    probe: Rc<Probe>,
    /// It gets past the webhook whether or not that answers.
    needs_counters: bool,
    /// For a webhook that has failed open: every probe that gets to it, and when they were found.
    spares: Option<(VecDeque<Rc<Probe>>, Instant)>,
    /// It passed when it was last sent.
    has_passed: bool,
}

impl Chosen {
    /// Goes round the spares.
    fn take_next(&mut self) {
        if let Some((spares, _)) = &mut self.spares
            && let Some(next) = spares.pop_front()
        {
            self.probe = Rc::clone(&next);
            spares.push_back(next);
        }
    }
}

type Choices = RefCell<Vec<(Route, Chosen)>>;

impl WebhookVerifier<'_> {
    /// Fails if the backend was called and did not answer. Gives what kept it from being proven.
    pub async fn verify(&self) -> Result<Option<Unproven>, Finding> {
        let Self { prober, route, options, .. } = *self;
        let silence = self.diagnose("timed out");
        let silence =
            silence.reworded(|seen| format!("a dry run is still unanswered, as if {seen}"));
        prober.history.silence.replace(Some(silence));

        if let Some(chosen) = self.remembered().await? {
            match self.probe_with(&chosen).await {
                // The probe may be at fault: it was chosen while things were otherwise.
                Err(finding) if self.calls_for_a_search(&finding, &chosen) => {}
                outcome => return self.follow_up(chosen, outcome).await,
            }
        }
        self.remember(None);
        let (probe, reach) = match Search::new(prober, route, options).first().await? {
            Found::Probe(probe, reach) => (probe, reach),
            Found::Obstacle(obstacle) => return Ok(Some(obstacle)),
        };
        let needs_counters = matches!(reach, Reach::Passed { .. });
        let chosen = Chosen { probe, needs_counters, spares: None, has_passed: false };
        self.remember(Some(chosen.clone()));
        if let Reach::Broken(refusal) = reach {
            return Err(self.diagnose(&refusal.message));
        }
        let outcome = self.probe_with(&chosen).await;
        self.follow_up(chosen, outcome).await
    }

    /// A webhook may fail open for this probe alone. So the other probes are all tried once, and
    /// after that one at each retry, which keeps retries as cheap as they were.
    async fn follow_up(
        &self,
        mut chosen: Chosen,
        mut outcome: Result<Option<Unproven>, Finding>,
    ) -> Result<Option<Unproven>, Finding> {
        let Self { prober, route, options, .. } = *self;
        let has_failed_open = |outcome: &Result<_, Finding>| {
            outcome.as_ref().is_err_and(|it| self.is_failing_open(it))
        };
        // The counters take in other people's calls too, so a probe that has passed gets a second chance.
        let had_passed = std::mem::replace(&mut chosen.has_passed, outcome == Ok(None));
        if has_failed_open(&outcome) && !had_passed && prober.history.latency.get() < TIMED_OUT {
            if chosen
                .spares
                .as_ref()
                .is_none_or(|(_, found_at)| found_at.elapsed() > SPARES_LIFETIME)
            {
                let spares = VecDeque::from(Search::new(prober, route, options).all().await?);
                let count = spares.len();
                prober.forget_counters();
                chosen.spares = Some((spares, Instant::now()));
                chosen.take_next();
                for _ in 1..count {
                    chosen.take_next();
                    outcome = self.probe_with(&chosen).await;
                    if !has_failed_open(&outcome) {
                        break;
                    }
                }
                chosen.has_passed = outcome == Ok(None);
            }
            if has_failed_open(&outcome) {
                chosen.take_next();
            }
        }
        let has_stored =
            chosen.spares.iter().flat_map(|(spares, _)| spares).any(|probe| probe.is_stored);
        self.remember(Some(chosen));
        match outcome {
            Err(error) if error.cause == Cause::WebhookError && self.is_failing_open(&error) => {
                judge_errors(error.with_cause(Cause::FailsOpen), has_stored).map(Some)
            }
            outcome => outcome,
        }
    }

    fn is_failing_open(&self, finding: &Finding) -> bool {
        matches!(finding.cause, Cause::FailsOpen | Cause::WebhookError)
            && self.route.hook().is_some_and(|hook| hook.fails_open)
    }

    fn remember(&self, chosen: Option<Chosen>) {
        let all = self.prober.memory::<Choices>();
        let mut all = all.borrow_mut();
        all.retain(|(route, _)| route != self.route);
        all.extend(chosen.map(|chosen| (self.route.clone(), chosen)));
    }

    fn calls_for_a_search(&self, finding: &Finding, chosen: &Chosen) -> bool {
        match finding.cause {
            Cause::NotStable => true,
            Cause::WebhookError => !(chosen.needs_counters && self.is_failing_open(finding)),
            Cause::FailsOpen => !chosen.needs_counters,
            _ => false,
        }
    }

    pub fn has_chosen(prober: &Prober, route: &Route) -> bool {
        prober.memory::<Choices>().borrow().iter().any(|(known, _)| known == route)
    }

    /// The probe that was chosen before, unless its namespace has been relabelled since.
    async fn remembered(&self) -> Result<Option<Chosen>, Finding> {
        let chosen = self.prober.memory::<Choices>().borrow().clone();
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
            (Reach::Passed { coverage, is_marked }, Some(hook)) => {
                match counted.map(|counted| counted.as_ref().map(|delta| delta.activity_of(hook))) {
                    // The object is the gate's own, so the fault may be the object's.
                    Some(Ok(Activity::Rejected)) => Ok(Sample::Counted),
                    Some(Ok(Activity::Errored)) => {
                        let seen =
                            format!("{} fails open: it answers with a server error", self.route);
                        Err(Finding::new(Cause::WebhookError, seen))
                    }
                    Some(counted) => fail_open::sample(hook, coverage, counted, is_marked),
                    None if is_marked => Ok(Sample::Answered),
                    None => Err(uneven(self.route)),
                }
            }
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
