//! Tries kinds, namespaces and shapes until a probe gets as far as the route's backend.

use std::rc::Rc;

use serde_json::{Value, json};

use super::backing::Backing;
use super::candidates::{self, Brief, Kinds, Place};
use super::route::{Reach, Route};
use super::{Memory, Sign, builtin, schema};
use crate::cluster::{DryRun, Path, View};
use crate::model::{Cause, Doubt, Finding, Patience};
use crate::rules::admission::{Coverage, Hook, Operation, Request};
use crate::rules::answer::{Refusal, Stage};
use crate::rules::crd::Definition;
use crate::rules::fault;
use crate::rules::kinds::Served;

/// A webhook may crash on an object that no user would write, so one error does not condemn it.
const ERRORS_TO_BELIEVE: usize = 6;

pub struct Probe {
    pub write: DryRun,
    pub request: Request,
    pub namespace: Option<String>,
    /// The body, if this is a create.
    pub created: Option<Value>,
    pub definition: Option<Rc<Definition>>,
}

pub enum Found {
    /// With `Answered` or `Passed`.
    Reached(Rc<Probe>, Reach),
    Obstacle(Doubt),
}

pub struct Search<'a> {
    pub view: &'a View,
    pub memory: &'a Memory,
    pub route: &'a Route,
    pub backing: &'a Backing,
    pub brief: &'a Brief,
}

/// What the attempts so far have run into.
#[derive(Default)]
struct Notes {
    obstacle: Option<Doubt>,
    errors: Vec<Finding>,
    /// Other people's broken webhooks. Each call to one may take its whole timeout.
    avoid: Vec<Rc<Hook>>,
}

enum Next {
    Shape,
    Place,
}

impl Search<'_> {
    /// Fails if the backend was called and did not answer.
    pub async fn run(&self) -> Result<Found, Finding> {
        let mut notes = Notes::default();
        if let Some(probe) = self.remembered().await?
            && let Ok(found) = self.attempt(probe, &mut notes).await?
        {
            return Ok(found);
        }
        self.memory.probes.borrow_mut().remove(&self.route.revision());

        let kinds = candidates::kinds(self.view, self.route, self.brief).await?;
        for (served, operation) in &kinds.served {
            if let Some(found) = self.try_kind(served, *operation, &mut notes).await? {
                return Ok(found);
            }
        }
        if let Some(error) = notes.errors.into_iter().next() {
            return Err(error);
        }
        let untried = || self.why_nothing_was_tried(&kinds).tolerated(Patience::None);
        Ok(Found::Obstacle(notes.obstacle.unwrap_or_else(untried)))
    }

    fn why_nothing_was_tried(&self, kinds: &Kinds) -> Finding {
        let (cause, what) = match (kinds.served.first(), kinds.missing.first()) {
            (Some(_), _) => (Cause::NoProbe, "no namespace or object that exists".into()),
            (None, Some(kind)) => (Cause::KindNotServed, format!("{kind}, which is not served")),
            _ if self.brief.strict => (Cause::NoProbe, "none of ProbeResources".into()),
            _ => (Cause::NoProbe, "no create or update that the gate may dry-run".into()),
        };
        Finding::new(cause, format!("{} covers {what}", self.route))
    }

    pub fn diagnose(&self, error: &str) -> Finding {
        let endpoints = self.backing.endpoints.as_ref();
        fault::diagnose(&self.route.to_string(), error, self.route.backend(), endpoints)
    }

    /// The probe that worked last time, unless its namespace has been relabelled since.
    async fn remembered(&self) -> Result<Option<Rc<Probe>>, Finding> {
        let probe = self.memory.probes.borrow().get(&self.route.revision()).cloned();
        if let (Some(probe), Route::Admission(hook)) = (&probe, self.route)
            && let Some(namespace) = &probe.namespace
            && hook.namespace_selector != Default::default()
        {
            let labels = self.view.namespace(namespace).await?.map(|namespace| namespace.labels);
            return Ok((labels == probe.request.namespace_labels).then(|| Rc::clone(probe)));
        }
        Ok(probe)
    }

    async fn try_kind(
        &self,
        served: &Served,
        operation: Operation,
        notes: &mut Notes,
    ) -> Result<Option<Found>, Finding> {
        let places = match candidates::places(self.view, self.route, served, operation).await {
            // Listing objects to update is part of the probe, not of the check's reading.
            Err(finding)
                if finding.cause == Cause::ReadForbidden && operation == Operation::Update =>
            {
                notes.met(self.forbidden(finding.observation()));
                return Ok(None);
            }
            places => places?,
        };
        if places.is_empty() {
            return Ok(None);
        }
        let (custom, definition) =
            futures::try_join!(self.view.schema(served), self.view.definition(&served.resource))?;
        let shapes = match (operation, &custom) {
            (Operation::Update, _) => vec![Value::Null],
            (_, Some(custom)) => schema::objects(custom),
            (_, None) => builtin::objects(&served.resource),
        };
        'places: for place in &places {
            if notes.avoid.iter().any(|broken| broken.covers(&place.request) != Coverage::No) {
                continue;
            }
            for shape in &shapes {
                match self.attempt(Rc::new(build(place, shape, definition.clone())), notes).await? {
                    Ok(found) => return Ok(Some(found)),
                    Err(Next::Shape) => {}
                    Err(Next::Place) => continue 'places,
                }
            }
            if operation == Operation::Create {
                break;
            }
        }
        Ok(None)
    }

    async fn attempt(
        &self,
        probe: Rc<Probe>,
        notes: &mut Notes,
    ) -> Result<Result<Found, Next>, Finding> {
        let hooks = self.view.hooks().await?;
        let mut connection = self.view.api.connect().await?;
        let silence = self
            .diagnose("timed out")
            .reworded(|seen| format!("a dry run is still unanswered, as if {seen}"));
        let answer = self.memory.awaiting(silence, connection.dry_run(&probe.write)).await?;
        let remember =
            || self.memory.probes.borrow_mut().insert(self.route.revision(), Rc::clone(&probe));

        let (route, kind) = (self.route, &probe.request.served.resource);
        Ok(match route.reach(&probe, answer, &hooks) {
            reach @ (Reach::Answered | Reach::Passed { .. }) => {
                remember();
                Ok(Found::Reached(probe, reach))
            }
            Reach::Broken(refusal) => {
                let finding = self.diagnose(&refusal.message);
                if finding.cause != Cause::WebhookError {
                    remember();
                    self.memory.note(Sign::Refused(probe.write.clone(), refusal.stage));
                    return Err(finding);
                }
                notes.errors.push(finding.clone());
                if notes.errors.len() >= ERRORS_TO_BELIEVE {
                    return Err(finding);
                }
                Err(if notes.errors.len().is_multiple_of(2) { Next::Place } else { Next::Shape })
            }
            Reach::Blocked(Refusal { stage, message }) => {
                let (blocker, next) = match &stage {
                    Stage::CallFailed { hook } => {
                        notes
                            .avoid
                            .extend(hooks.iter().filter(|known| known.name == *hook).cloned());
                        (format!("webhook {hook} fails"), Next::Place)
                    }
                    Stage::Denied { hook } if matches!(route, Route::Conversion { .. }) => {
                        (format!("webhook {hook} denies it"), Next::Shape)
                    }
                    Stage::Denied { hook } => (format!("webhook {hook} denies it"), Next::Place),
                    _ => ("its conversion fails".to_owned(), Next::Place),
                };
                let seen = format!(
                    "a probe of {kind} does not prove {route}, because {blocker}: {message}"
                );
                notes.met(Finding::new(Cause::ProbeBlocked, seen).tolerated(Patience::Grace));
                Err(next)
            }
            Reach::Short(Refusal { stage: Stage::Rbac, message }) => {
                notes.met(self.forbidden(&message));
                Err(Next::Place)
            }
            Reach::Short(Refusal { stage: Stage::NotServed, .. }) if probe.created.is_some() => {
                let seen = format!("an API server does not serve {kind} yet");
                return Err(Finding::new(Cause::KindNotServed, seen));
            }
            Reach::Short(Refusal { stage, message }) => {
                let seen = format!("no probe gets as far as {route}; one of {kind} got: {message}");
                notes.met(Finding::new(Cause::NoProbe, seen).tolerated(Patience::None));
                let is_about_shape =
                    matches!(stage, Stage::Schema | Stage::Malformed | Stage::Quota);
                Err(if is_about_shape { Next::Shape } else { Next::Place })
            }
        })
    }

    fn forbidden(&self, message: &str) -> Doubt {
        let seen = format!("the gate may not probe {}: {message}", self.route);
        Finding::new(Cause::ProbeForbidden, seen).tolerated(Patience::Access)
    }
}

impl Notes {
    /// Keeps the obstacle that is most worth waiting out.
    fn met(&mut self, obstacle: Doubt) {
        if self.obstacle.as_ref().is_none_or(|known| obstacle.patience > known.patience) {
            self.obstacle = Some(obstacle);
        }
    }
}

fn build(place: &Place, shape: &Value, definition: Option<Rc<Definition>>) -> Probe {
    let Place { namespace, name, request } = place;
    let collection = Path::of(&request.served, namespace.as_deref());
    let (write, created) = if let Some(name) = name {
        let change = json!({"metadata": {"annotations": {"eks-gate/probe": "true"}}});
        (DryRun::patch(collection.join(name), &change), None)
    } else {
        let mut object = shape.clone();
        object["apiVersion"] = request.served.api_version().into();
        object["kind"] = request.served.kind.clone().into();
        object["metadata"]["labels"] = json!(request.labels);
        if object["metadata"]["name"].is_null() {
            object["metadata"]["generateName"] = builtin::NAME_PREFIX.into();
        }
        (DryRun::create(collection, &object), Some(object))
    };
    Probe { write, request: request.clone(), namespace: namespace.clone(), created, definition }
}
