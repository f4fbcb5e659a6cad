//! What to try next when a probe did not get as far as its backend, and what to say if none does.

use std::rc::Rc;

use super::choice::{Place, Probe};
use super::reach::Reach;
use super::route::Route;
use crate::model::{Cause, Finding, GracePeriod, Unproven};
use crate::rules::admission::{Coverage, Hook};
use crate::rules::answer::{Refusal, Stage};
use crate::rules::endpoints::Endpoints;
use crate::rules::fault;

/// A webhook may crash on an object that no user would write, so one error does not condemn it.
const ERRORS_TO_BELIEVE: usize = 6;

#[derive(Debug, PartialEq)]
pub enum Next {
    /// This probe gets to the backend, which is not to say that the backend answers.
    Keep,
    Shape,
    /// A shape with more of its fields filled in.
    Fuller,
    Place,
    GiveUp(Finding),
}

pub struct Attempts<'a> {
    route: &'a Route,
    endpoints: Option<&'a Endpoints>,
    obstacle: Option<Unproven>,
    errors: Vec<Finding>,
    /// Other people's broken webhooks. Each call to one may take its whole timeout.
    broken: Vec<Rc<Hook>>,
}

impl<'a> Attempts<'a> {
    pub fn new(route: &'a Route, endpoints: Option<&'a Endpoints>) -> Self {
        Self { route, endpoints, obstacle: None, errors: Vec::new(), broken: Vec::new() }
    }

    pub fn is_worth_trying(&self, place: &Place) -> bool {
        self.broken.iter().all(|hook| hook.covers(&place.request) == Coverage::No)
    }

    /// `hooks` are all of the cluster's.
    pub fn record(&mut self, probe: &Probe, reach: &Reach, hooks: &[Rc<Hook>]) -> Next {
        let (route, kind) = (self.route, &probe.request.served.resource);
        match reach {
            Reach::Answered | Reach::Passed { .. } => Next::Keep,
            Reach::Broken(refusal) => self.failed(refusal),
            Reach::Errored(refusal) => {
                self.met(errored(route, refusal).tolerated(GracePeriod::Full));
                Next::Fuller
            }
            Reach::Blocked(Refusal { stage, message }) => {
                let (blocker, next) = match stage {
                    Stage::CallFailed { hook } => {
                        self.broken.extend(hooks.iter().filter(|it| it.name == *hook).cloned());
                        (format!("webhook {hook} fails"), Next::Place)
                    }
                    Stage::Denied { hook, .. } => {
                        let next = if route.hook().is_some() { Next::Place } else { Next::Shape };
                        (format!("webhook {hook} denies it"), next)
                    }
                    _ => ("its conversion fails".to_owned(), Next::Place),
                };
                let seen = format!(
                    "a probe of {kind} does not prove {route}, because {blocker}: {message}"
                );
                self.met(Finding::new(Cause::ProbeBlocked, seen).tolerated(GracePeriod::Full));
                next
            }
            Reach::Short(Refusal { stage: Stage::Rbac, message }) => {
                self.forbidden(message);
                Next::Place
            }
            Reach::Short(Refusal { stage: Stage::NotServed, .. }) if probe.created.is_some() => {
                let seen = format!("an API server does not serve {kind} yet");
                Next::GiveUp(Finding::new(Cause::KindNotServed, seen))
            }
            Reach::Short(Refusal { stage, message }) => {
                let seen = format!("no probe gets as far as {route}; one of {kind} got: {message}");
                self.met(Finding::new(Cause::NoProbe, seen).tolerated(GracePeriod::None));
                match stage {
                    Stage::Schema | Stage::Malformed | Stage::Quota => Next::Shape,
                    _ => Next::Place,
                }
            }
        }
    }

    pub fn forbidden(&mut self, message: &str) {
        let seen = format!("the gate may not probe {}: {message}", self.route);
        self.met(Finding::new(Cause::ProbeForbidden, seen).tolerated(GracePeriod::Access));
    }

    /// Fails if the backend was called and gave errors. `None` if nothing was tried.
    pub fn obstacle(self) -> Result<Option<Unproven>, Finding> {
        self.errors.into_iter().next().map_or(Ok(self.obstacle), Err)
    }

    fn failed(&mut self, refusal: &Refusal) -> Next {
        let (callee, backend) = (self.route.to_string(), self.route.backend());
        let finding = fault::diagnose(&callee, &refusal.message, backend, self.endpoints);
        if finding.cause != Cause::WebhookError {
            return Next::Keep;
        }
        self.errors.push(finding.clone());
        match self.errors.len() {
            ERRORS_TO_BELIEVE.. => Next::GiveUp(finding),
            errors if errors.is_multiple_of(2) => Next::Place,
            _ => Next::Shape,
        }
    }

    /// Keeps the obstacle that is most worth waiting out.
    fn met(&mut self, obstacle: Unproven) {
        if self.obstacle.as_ref().is_none_or(|known| obstacle.grace > known.grace) {
            self.obstacle = Some(obstacle);
        }
    }
}

pub fn errored(route: &Route, Refusal { message, .. }: &Refusal) -> Finding {
    Finding::new(
        Cause::WebhookError,
        format!("{route} denied the probe with a server error: {message}"),
    )
}
