//! Tries kinds, namespaces and shapes until a probe gets an answer from the route's backend. Where
//! the smallest object is disliked, it goes on to fuller ones, and then to copies of stored ones.

use std::ops::ControlFlow::{self, Break, Continue};
use std::rc::Rc;

use serde_json::Value;

use super::attempts::{Attempts, Next};
use super::candidates::{self, Kinds};
use super::choice::{Probe, ProbeOptions};
use super::object::fuller;
use super::prober::Prober;
use super::reach::Reach;
use super::route::Route;
use super::stored;
use client::kube::Error;
use client::kube::Reader;
use model::rules::admission::{Hook, Operation};
use model::rules::kinds::Served;
use model::{Cause, Doubt, Finding, Unproven};

/// So many of a kind's last shapes are its fullest.
const FULLEST: usize = 2;
/// Once objects of so many kinds have been disliked, only stored ones are tried, of a few kinds.
const KINDS_TO_MAKE_UP: usize = 2;
const KINDS_TO_COPY: usize = 5;

pub enum Found {
    Probe(Rc<Probe>, Reach),
    Obstacle(Unproven),
}

/// A step of the search breaks with what ends it.
type Step<T = ()> = ControlFlow<Result<Found, Finding>, T>;

pub struct Search<'a> {
    prober: &'a Prober,
    route: &'a Route,
    options: &'a ProbeOptions,
    hooks: Vec<Rc<Hook>>,
    attempts: Attempts<'a>,
    disliked_kinds: usize,
    /// If it is there, a probe that gets past the webhook unseen is added, and counts as disliked.
    passed: Option<Vec<Rc<Probe>>>,
}

fn or_end<T>(result: Result<T, impl Into<Finding>>) -> Step<T> {
    result.map_or_else(|error| Break(Err(error.into())), Continue)
}

impl<'a> Search<'a> {
    pub fn new(prober: &'a Prober, route: &'a Route, options: &'a ProbeOptions) -> Self {
        let attempts = Attempts::new(route);
        Self {
            prober,
            route,
            options,
            hooks: Vec::new(),
            attempts,
            disliked_kinds: 0,
            passed: None,
        }
    }

    pub async fn first(mut self) -> Result<Found, Finding> {
        let kinds = match self.walk().await {
            Break(end) => return end,
            Continue(kinds) => kinds,
        };
        let untried =
            || why_nothing_was_tried(self.route, &kinds, self.options).tolerated(Doubt::Untestable);
        Ok(Found::Obstacle(self.attempts.obstacle()?.unwrap_or_else(untried)))
    }

    /// For a webhook that has failed open, which no answer shows: each probe that gets to it.
    pub async fn all(mut self) -> Result<Vec<Rc<Probe>>, Finding> {
        self.passed = Some(Vec::new());
        let last = self.walk().await.break_value().transpose()?;
        let last = last.and_then(|found| match found {
            Found::Probe(probe, _) => Some(probe),
            Found::Obstacle(_) => None,
        });
        Ok(self.passed.into_iter().flatten().chain(last).collect())
    }

    async fn walk(&mut self) -> Step<Kinds> {
        let (reader, route) = (&self.prober.reader, self.route);
        let kinds;
        (kinds, self.hooks) = or_end(futures::try_join!(
            candidates::kinds(reader, route, self.options),
            reader.hooks()
        ))?;
        for (served, operation) in &kinds.served {
            if self.disliked_kinds < KINDS_TO_MAKE_UP {
                self.try_kind(served, *operation).await?;
            }
        }
        if self.disliked_kinds > 0 {
            let created =
                kinds.served.iter().filter(|(_, operation)| *operation == Operation::Create);
            for (served, _) in created.take(KINDS_TO_COPY) {
                self.try_stored(served).await?;
            }
        }
        Continue(kinds)
    }

    async fn try_kind(&mut self, served: &Served, operation: Operation) -> Step {
        let (reader, is_update) = (&self.prober.reader, operation == Operation::Update);
        if is_update {
            self.prober.count_request();
        }
        let places = match candidates::places(reader, self.route, served, operation).await {
            // Listing objects to update is part of the probe, not of the check's reading.
            Err(Error::Forbidden(why)) if is_update => {
                self.attempts.forbidden(&why);
                return Continue(());
            }
            Ok(places) if places.is_empty() => return Continue(()),
            places => or_end(places)?,
        };
        let (shapes, definition) = or_end(futures::try_join!(
            candidates::shapes(reader, served),
            candidates::definition(reader, self.route, served)
        ))?;
        let shapes = shapes.as_deref().filter(|_| !is_update).unwrap_or(&[Value::Null]);
        'places: for place in &places {
            if !self.attempts.is_worth_trying(place) {
                continue;
            }
            for (position, shape) in shapes.iter().enumerate() {
                match self.send(Probe::new(place, shape, definition.clone())).await? {
                    Next::Shape => {}
                    Next::Fuller if !is_update => {
                        self.disliked_kinds += 1;
                        let fullest =
                            &shapes[shapes.len().saturating_sub(FULLEST).max(position + 1)..];
                        let place = place.with_usual_labels(self.route);
                        for shape in [shape].into_iter().chain(fullest) {
                            self.send(Probe::new(
                                &place,
                                &fuller(&served.resource, shape),
                                definition.clone(),
                            ))
                            .await?;
                        }
                        break;
                    }
                    _ => continue 'places,
                }
            }
            // No shape would do, and they are the same in every namespace.
            if !is_update {
                break;
            }
        }
        Continue(())
    }

    async fn try_stored(&mut self, served: &Served) -> Step {
        let (reader, route) = (&self.prober.reader, self.route);
        let places = or_end(candidates::places(reader, route, served, Operation::Create).await)?;
        match stored::probes(reader, route, &places).await {
            Ok(probes) => {
                for probe in probes {
                    self.send(probe).await?;
                }
            }
            // To list them in this version, the API server has tried to convert one.
            Err(Error::Unavailable(why))
                if route.hook().is_none() && why.contains("conversion webhook") =>
            {
                let seen = format!("{route} fails for the objects that are stored");
                self.attempts.errored(Finding::new(Cause::WebhookError, seen), true);
            }
            // Without them the error stays a doubt.
            Err(_) => {}
        }
        Continue(())
    }

    async fn send(&mut self, probe: Probe) -> Step<Next> {
        let (prober, probe) = (self.prober, Rc::new(probe));
        let answer = or_end(prober.dry_run(&prober.reader.api.any_server, &probe.write).await)?;
        let reach = self.route.reach(&probe, answer, &self.hooks);
        if let (Reach::Passed { .. }, Some(passed)) = (&reach, &mut self.passed) {
            passed.push(probe);
            return Continue(Next::Fuller);
        }
        match self.attempts.record(&probe, &reach, &self.hooks) {
            Next::Keep => Break(Ok(Found::Probe(probe, reach))),
            Next::GiveUp(finding) => Break(Err(finding)),
            next => Continue(next),
        }
    }
}

/// Reads what a search will start from, so that it need not once there is someone to probe.
pub async fn prepare(
    reader: &Reader,
    route: &Route,
    options: &ProbeOptions,
) -> Result<(), Finding> {
    if let Some((served, Operation::Create)) =
        candidates::kinds(reader, route, options).await?.served.first()
    {
        futures::try_join!(
            candidates::places(reader, route, served, Operation::Create),
            candidates::shapes(reader, served),
            candidates::definition(reader, route, served),
        )?;
    }
    Ok(())
}

fn why_nothing_was_tried(route: &Route, kinds: &Kinds, options: &ProbeOptions) -> Finding {
    let (cause, what) = match (kinds.served.first(), kinds.missing.first()) {
        (Some(_), _) => (Cause::NoProbe, "no namespace or object that exists".into()),
        (None, Some(kind)) => (Cause::KindNotServed, format!("{kind}, which is not served")),
        _ if options.strict => (Cause::NoProbe, "none of ProbeResources".into()),
        _ => (Cause::NoProbe, "no create or update that the gate may dry-run".into()),
    };
    Finding::new(cause, format!("{route} covers {what}"))
}
