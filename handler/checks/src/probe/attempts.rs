//! What to try next when a probe did not get an answer from its backend, and what to say if none does.

use std::rc::Rc;

use super::choice::{Place, Probe};
use super::reach::Reach;
use super::route::Route;
use model::rules::admission::{Coverage, Hook};
use model::rules::answer::{Refusal, Stage};
use model::{Cause, Doubt, Finding, Unproven};

#[derive(Debug, PartialEq)]
pub enum Next {
    /// This probe gets to the backend, which is not to say that the backend answers.
    Keep,
    Shape,
    /// An object that is more like a real one.
    Fuller,
    Place,
    GiveUp(Finding),
}

pub struct Attempts<'a> {
    route: &'a Route,
    obstacle: Option<Unproven>,
    /// The first error of the route's own backend.
    error: Option<Finding>,
    has_failed_stored_object: bool,
    /// Other people's broken webhooks. Each call to one may take its whole timeout.
    broken: Vec<Rc<Hook>>,
}

impl<'a> Attempts<'a> {
    pub fn new(route: &'a Route) -> Self {
        Self {
            route,
            obstacle: None,
            error: None,
            has_failed_stored_object: false,
            broken: Vec::new(),
        }
    }

    pub fn is_worth_trying(&self, place: &Place) -> bool {
        self.broken.iter().all(|hook| hook.covers(&place.request) == Coverage::No)
    }

    /// `hooks` are all of the cluster's.
    pub fn record(&mut self, probe: &Probe, reach: &Reach, hooks: &[Rc<Hook>]) -> Next {
        let (route, kind) = (self.route, &probe.request.served.resource);
        match reach {
            Reach::Answered | Reach::Passed { .. } | Reach::Broken(_) => Next::Keep,
            Reach::Errored(refusal) => {
                self.errored(errored(route, refusal), probe.is_stored);
                Next::Fuller
            }
            Reach::Blocked(refusal @ Refusal { stage, message }) => {
                let (blocker, doubt) = match stage {
                    Stage::CallFailed { hook } => {
                        (format!("webhook {hook} fails"), Doubt::Bystander)
                    }
                    Stage::Denied { hook, .. } => {
                        (format!("webhook {hook} denies it"), Doubt::Bystander)
                    }
                    Stage::Conversion => ("its conversion fails".to_owned(), Doubt::Bystander),
                    Stage::BadPatch => {
                        ("a webhook's patch does not fit it".to_owned(), Doubt::MadeUpObject)
                    }
                    _ => ("it is refused".to_owned(), Doubt::MadeUpObject),
                };
                let seen = format!(
                    "a probe of {kind} does not prove {route}, because {blocker}: {message}"
                );
                self.met(Finding::new(Cause::ProbeBlocked, seen).tolerated(doubt));
                match stage {
                    _ if refusal.may_be_about_the_object() => Next::Fuller,
                    Stage::Denied { .. } if route.hook().is_none() => Next::Shape,
                    Stage::CallFailed { hook } => {
                        self.broken.extend(hooks.iter().filter(|it| it.name == *hook).cloned());
                        Next::Place
                    }
                    _ => Next::Place,
                }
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
                self.met(match stage {
                    Stage::QuotaPending => {
                        Finding::new(Cause::QuotaPending, seen).tolerated(Doubt::StillToCome)
                    }
                    _ => Finding::new(Cause::NoProbe, seen).tolerated(Doubt::Untestable),
                });
                match stage {
                    Stage::Schema | Stage::Malformed | Stage::Quota => Next::Shape,
                    _ => Next::Place,
                }
            }
        }
    }

    pub fn errored(&mut self, error: Finding, is_stored: bool) {
        self.error.get_or_insert(error);
        self.has_failed_stored_object |= is_stored;
    }

    pub fn forbidden(&mut self, message: &str) {
        let seen = format!("the gate may not probe {}: {message}", self.route);
        self.met(Finding::new(Cause::ProbeForbidden, seen).tolerated(Doubt::NoAccess));
    }

    /// `None` if nothing was tried.
    pub fn obstacle(self) -> Result<Option<Unproven>, Finding> {
        match self.error {
            Some(error) => judge_errors(error, self.has_failed_stored_object).map(Some),
            None => Ok(self.obstacle),
        }
    }

    /// Keeps the obstacle that is most worth waiting out.
    fn met(&mut self, obstacle: Unproven) {
        if self.obstacle.as_ref().is_none_or(|known| obstacle.grace() > known.grace()) {
            self.obstacle = Some(obstacle);
        }
    }
}

/// For a backend that has failed every probe. Only a real object can show that it is broken.
pub fn judge_errors(error: Finding, has_failed_stored_object: bool) -> Result<Unproven, Finding> {
    match has_failed_stored_object {
        true => {
            Err(error.reworded(|seen| format!("a stored object fails as the probe does: {seen}")))
        }
        false => Ok(error.without_fix().tolerated(Doubt::MadeUpObject)),
    }
}

pub fn errored(route: &Route, Refusal { stage, message }: &Refusal) -> Finding {
    let seen = match stage {
        Stage::Denied { .. } => format!("{route} denied the probe with a server error: {message}"),
        _ => format!("the API server could not call {route}: {message}"),
    };
    Finding::new(Cause::WebhookError, seen)
}
