//! One object of a manifest on its way to the API server, and the webhooks that it meets there.

use std::rc::Rc;

use futures::TryFutureExt;
use serde_json::Value;

use super::distrust::{Distrust, Record};
use super::everywhere::{Admitted, WebhooksReady};
use super::objects::Manifest;
use super::refusal::unanswered;
use crate::probe::backend::{self, BackendHealth};
use crate::probe::{self, Route};
use crate::requirements::context::Context;
use crate::requirements::webhook::require_webhooks;
use client::kube::{DryRun, Path, Reader};
use model::input::manifest::Object;
use model::rules::admission::{Coverage, Hook, Operation, Request};
use model::rules::answer::{Answer, Refusal, Stage};
use model::rules::crd::Definition;
use model::rules::kinds::Served;
use model::rules::labels::{Labels, Metadata};
use model::{Cause, Doubt, Finding, Proof, Unproven};

pub struct Trial<'a> {
    pub manifest: &'a Rc<Manifest>,
    index: usize,
    pub context: &'a Context,
    pub reader: &'a Reader,
    pub object: &'a Object,
    hooks: Vec<Rc<Hook>>,
    pub definition: Option<Rc<Definition>>,
    pub request: Request,
}

impl<'a> Trial<'a> {
    pub async fn new(
        context: &'a Context,
        manifest: &'a Rc<Manifest>,
        index: usize,
        served: &Served,
    ) -> Result<Self, Finding> {
        let (reader, object) = (context.reader(), manifest.object_or_pod(index));
        let (hooks, definition, request) = futures::try_join!(
            reader.hooks().err_into(),
            reader.definition(&served.resource).err_into(),
            manifest.planned_request(reader, object, served),
        )?;
        Ok(Self { manifest, index, context, reader, object, hooks, definition, request })
    }

    /// The object's own namespace, or if that is still to come, another that the same webhooks select.
    pub async fn namespace(&self) -> Result<Option<String>, Finding> {
        let home = self.manifest.namespace_of(self.object);
        let meets_same_hooks = |namespace: &Metadata| {
            let there = Request {
                namespace_labels: Some(namespace.labels.clone()),
                ..self.request.clone()
            };
            self.hooks.iter().all(|hook| hook.covers(&there) == hook.covers(&self.request))
        };
        if !self.request.served.namespaced
            || self.reader.namespace(home).await?.is_some_and(|ns| meets_same_hooks(&ns))
        {
            return Ok(Some(home.to_owned()));
        }
        let others = probe::ranked_namespaces(self.reader.namespaces().await?, None);
        Ok(others.iter().find(|it| meets_same_hooks(it)).map(|namespace| namespace.name.clone()))
    }

    /// Its collection and its body, in this namespace.
    pub fn placed_in(&self, namespace: &str) -> (Path, Value) {
        let mut body = self.object.body.clone();
        body["metadata"]["namespace"] = self.request.served.namespaced.then_some(namespace).into();
        (Path::of(&self.request.served, Some(namespace)), body)
    }

    pub async fn send(&self, write: &DryRun) -> Result<Answer, Finding> {
        let prober = &self.context.prober;
        prober.history.silence.replace(unanswered(self.object, self.covering(&self.request)));
        prober.dry_run(&self.reader.api.any_server, write).await
    }

    /// A dry run would only say the same, and endpoints can be watched.
    pub async fn webhooks_have_endpoints(&self) -> Result<(), Finding> {
        // An earlier webhook may change the labels that an object selector looks at.
        let is_unavoidable = |hook: &&Rc<Hook>| {
            !hook.fails_open
                && hook.covers(&self.request) == Coverage::Certain
                && hook.object_selector == Default::default()
        };
        for hook in self.hooks.iter().filter(is_unavoidable) {
            match BackendHealth::read(self.reader, hook.backend.service()).await {
                Err(finding) if finding.cause.is_blindness() => return Err(finding),
                Err(why) => {
                    return Err(backend::cannot_be_called(&format!("webhook {}", hook.name), why));
                }
                Ok(_) => {}
            }
        }
        Ok(())
    }

    pub fn distrust_after(&self, refusal: &Refusal) {
        let record = self.context.memory::<Record>();
        let mut record = record.borrow_mut();
        let distrust = match refusal.stage {
            Stage::Denied { .. } => Distrust::LongRun,
            _ if record.was_admitted => Distrust::LongRun,
            _ => Distrust::EveryServer,
        };
        record.distrust = record.distrust.max(distrust);
    }

    /// One of a webhook's Pods may have loaded a rule that the next has not.
    pub fn is_as_expected(&self, admitted: &Value) -> Result<(), Finding> {
        let outcome = self.manifest.is_as_expected(self.object, admitted);
        outcome.inspect_err(|_| {
            self.context.memory::<Record>().borrow_mut().distrust = Distrust::LongRun
        })
    }

    pub fn admitted(self, write: DryRun, body: Value, labels_after: &Labels) {
        let Self { manifest, index, context, hooks, definition, request, .. } = self;
        let record = context.memory::<Record>();
        record.borrow_mut().was_admitted = true;
        let hooks = hooks.into_iter().map(|hook| (hook.covered(&request, labels_after), hook));
        let hooks: Vec<_> =
            hooks.filter(|(it, _)| *it != Coverage::No).map(|(it, hook)| (hook, it)).collect();
        let distrust = record.borrow().distrust;
        let is_plain = hooks.is_empty() && definition.is_none() && manifest.expect.is_none();
        if is_plain && distrust == Distrust::None {
            return;
        }
        let has_one_mutator = hooks.iter().filter(|(hook, _)| hook.mutating).count() == 1;
        let markable = (has_one_mutator && request.operation == Operation::Create).then_some(body);
        let manifest = Rc::clone(manifest);
        let admitted =
            Admitted { manifest, index, write, request, hooks, markable, definition, distrust };
        context.require(WebhooksReady(Rc::new(admitted)));
    }

    /// Such an object is not even looked up, so it may be a create or an update.
    pub fn withheld(&self) -> Proof {
        let update = Request { operation: Operation::Update, ..self.request.clone() };
        let routes: Vec<Route> = self.met_by(&self.request).chain(self.met_by(&update)).collect();
        let Some(route) = routes.first() else {
            let unseen =
                self.finding(Cause::Withheld, "is never sent, so Expect is not tested on it");
            let unseen = self.manifest.expect.as_ref().map(|_| unseen.tolerated(Doubt::Untestable));
            return unseen.map(Proof::from).unwrap_or_default();
        };
        let withheld =
            self.finding(Cause::Withheld, &format!("is never sent, and {route} covers it"));
        require_webhooks(self.context, routes, &self.manifest.probe_options());
        withheld.tolerated(Doubt::Untestable).into()
    }

    pub fn without_namespace(&self) -> Proof {
        let why =
            "needs its namespace from the same manifest, and no other meets the same webhooks";
        self.unsendable(Cause::NeedsSibling, why)
    }

    pub fn unsendable(&self, cause: Cause, why: &str) -> Proof {
        self.excused(self.finding(cause, why).tolerated(Doubt::Untestable))
    }

    pub fn excused(&self, unproven: Unproven) -> Proof {
        self.probe_webhooks();
        unproven.into()
    }

    /// The object cannot be tried, so the webhooks that it will meet are probed without it.
    pub fn probe_webhooks(&self) {
        let served = &self.request.served;
        let conversion = self.manifest.conversion_for(self.object, served, self.definition.clone());
        let routes: Vec<Route> = self.met_by(&self.request).chain(conversion).collect();
        if !routes.is_empty() {
            require_webhooks(self.context, routes, &self.manifest.probe_options());
        }
    }

    pub fn covering(&self, request: &Request) -> impl Iterator<Item = &Rc<Hook>> {
        self.hooks.iter().filter(|hook| hook.covers(request) != Coverage::No)
    }

    fn met_by(&self, request: &Request) -> impl Iterator<Item = Route> {
        self.covering(request).cloned().map(Route::Admission)
    }

    pub fn finding(&self, cause: Cause, why: &str) -> Finding {
        Finding::new(cause, format!("{} {why}", self.object))
    }
}
