//! Sends one object of a manifest as a dry run, or says why it cannot be sent.

use std::rc::Rc;

use serde_json::Value;

use super::Manifest;
use crate::cluster::{DryRun, Path, View};
use crate::input::manifest::Object;
use crate::model::{Cause, Doubt, Finding, Patience};
use crate::probe::{self, Memory, Route, Sign};
use crate::rules::admission::{Coverage, Hook, Operation, Request};
use crate::rules::answer::{Answer, Refusal, Stage};
use crate::rules::crd::Definition;
use crate::rules::kinds::GroupResource;
use crate::rules::labels::{self, Labels, Metadata};
use crate::rules::mutation;

pub enum Outcome {
    Admitted(Box<Sent>),
    /// The object could not be tried, so the webhooks that it will meet are probed without it.
    Excused {
        doubt: Option<Doubt>,
        routes: Vec<Route>,
        resource: GroupResource,
    },
}

pub struct Sent {
    pub write: DryRun,
    pub request: Request,
    pub labels_after: Labels,
    /// The body of a create, if it came back with a webhook's mark on it.
    pub marked: Option<Value>,
    pub definition: Option<Rc<Definition>>,
}

/// One object on its way to the API server.
struct Trial<'a> {
    manifest: &'a Manifest,
    view: &'a View,
    object: &'a Object,
    hooks: Rc<Vec<Rc<Hook>>>,
    definition: Option<Rc<Definition>>,
    request: Request,
}

impl Manifest {
    pub(super) async fn send(
        &self,
        view: &View,
        memory: &Memory,
        object: &Object,
    ) -> Result<Outcome, Finding> {
        let (served, is_served) = match view.kind(&object.api_version, &object.kind).await {
            Ok(served) => (served, true),
            Err(finding) if finding.cause == Cause::KindNotServed => {
                (self.defined_here(object).ok_or(finding)?, false)
            }
            Err(finding) => return Err(finding),
        };
        let trial = Trial {
            manifest: self,
            view,
            object,
            hooks: view.hooks().await?,
            definition: view.definition(&served.resource).await?,
            request: self.request_for(view, object, &served).await?,
        };
        if !is_served {
            return Ok(trial.unsendable(Cause::NeedsSibling, "needs the CRD in the same manifest"));
        }
        if view.is_aggregated(&object.api_version).await? {
            return Ok(trial.unsendable(
                Cause::Withheld,
                "belongs to an aggregated API, which may not honour a dry run",
            ));
        }
        if served.resource.is_withheld() {
            return Ok(trial.withheld());
        }
        match trial.namespace().await? {
            Some(namespace) => trial.run(&namespace, memory).await,
            None => Ok(trial.unsendable(
                Cause::NeedsSibling,
                "needs its namespace from the same manifest, and no other meets the same webhooks",
            )),
        }
    }
}

impl Trial<'_> {
    /// The object's own namespace, or if that is still to come, another that the same webhooks select.
    async fn namespace(&self) -> Result<Option<String>, Finding> {
        let home = self.manifest.namespace_of(self.object);
        let meets_same_hooks = |namespace: &Metadata| {
            let there = Request {
                namespace_labels: Some(namespace.labels.clone()),
                ..self.request.clone()
            };
            self.hooks.iter().all(|hook| hook.covers(&there) == hook.covers(&self.request))
        };
        if !self.request.served.namespaced
            || self.view.namespace(home).await?.is_some_and(|ns| meets_same_hooks(&ns))
        {
            return Ok(Some(home.to_owned()));
        }
        let others = probe::ranked_namespaces(self.view, None).await?;
        Ok(others.into_iter().find(meets_same_hooks).map(|namespace| namespace.name))
    }

    /// A create, or a forced apply if the object exists.
    async fn run(mut self, namespace: &str, memory: &Memory) -> Result<Outcome, Finding> {
        let is_borrowed = namespace != self.manifest.namespace_of(self.object);
        let collection = Path::of(&self.request.served, Some(namespace));
        let mut body = self.object.body.clone();
        body["metadata"]["namespace"] = self.request.served.namespaced.then_some(namespace).into();
        let create = DryRun::create(collection.clone(), &body);

        let mut write = create.clone();
        if let Some(path) =
            self.object.name.as_ref().filter(|_| !is_borrowed).map(|name| collection.join(name))
            && let Some(stored) = existing(self.view, &path).await?
        {
            self.request.operation = Operation::Update;
            self.request.labels =
                stored.labels.clone().into_iter().chain(self.request.labels).collect();
            self.request.old_labels = Some(stored.labels);
            write = DryRun::apply(path, &body);
        }

        let (labels_after, is_marked) = match self.view.api.connect().await?.dry_run(&write).await?
        {
            Answer::Accepted(returned) => (
                labels::of(&returned),
                mutation::is_visible(&body, &returned, self.definition.as_deref()),
            ),
            Answer::Exists if is_borrowed => (self.request.labels.clone(), false),
            Answer::Exists => {
                self.request.operation = Operation::Update;
                let why = "exists, and the gate could not read it to dry-run an update";
                return Ok(self.excused(
                    self.finding(Cause::ProbeForbidden, why).tolerated(Patience::Access),
                ));
            }
            Answer::Refused(refusal)
                if self.is_refused_for_leftovers(&refusal, &create).await? =>
            {
                let why = "is valid alone, but not when merged into the stored object";
                return Ok(self
                    .excused(self.finding(Cause::ApplyDiffers, why).tolerated(Patience::Access)));
            }
            Answer::Refused(refusal) => {
                let excuse =
                    self.manifest.excuse(self.view, self.object, &self.request, &refusal).await;
                let sign = Sign::Refused(write, refusal.stage);
                return Ok(self.excused(excuse.inspect_err(|_| memory.note(sign))?));
            }
        };
        let Self { request, definition, .. } = self;
        let marked = (is_marked && request.operation == Operation::Create).then_some(body);
        Ok(Outcome::Admitted(Box::new(Sent { write, request, labels_after, marked, definition })))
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
            && self.view.api.connect().await?.dry_run(create).await? == Answer::Exists)
    }

    /// Such an object is not even looked up, so it may be a create or an update.
    fn withheld(&self) -> Outcome {
        let update = Request { operation: Operation::Update, ..self.request.clone() };
        let routes: Vec<Route> = self.met_by(&self.request).chain(self.met_by(&update)).collect();
        let doubt = routes.first().map(|route| {
            self.finding(Cause::Withheld, &format!("is never sent, and {route} covers it"))
                .tolerated(Patience::None)
        });
        Outcome::Excused { doubt, routes, resource: update.served.resource }
    }

    fn unsendable(&self, cause: Cause, why: &str) -> Outcome {
        self.excused(self.finding(cause, why).tolerated(Patience::None))
    }

    fn excused(&self, doubt: Doubt) -> Outcome {
        let served = &self.request.served;
        let conversion = self.manifest.conversion_for(self.object, served, self.definition.clone());
        let routes = self.met_by(&self.request).chain(conversion).collect();
        Outcome::Excused { doubt: Some(doubt), routes, resource: served.resource.clone() }
    }

    fn met_by(&self, request: &Request) -> impl Iterator<Item = Route> {
        self.hooks
            .iter()
            .filter(|hook| hook.covers(request) != Coverage::No)
            .cloned()
            .map(Route::Admission)
    }

    fn finding(&self, cause: Cause, why: &str) -> Finding {
        Finding::new(cause, format!("{} {why}", self.object))
    }
}

/// An object that the gate may not read is taken to be missing; the dry run will tell.
pub(super) async fn existing(view: &View, path: &Path) -> Result<Option<Metadata>, Finding> {
    match view.metadata(path).await {
        Err(finding) if finding.cause == Cause::ReadForbidden => Ok(None),
        read => read,
    }
}
