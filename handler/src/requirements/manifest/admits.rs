//! Sends one object of a manifest as a dry run, or says why it cannot be sent.

use std::rc::Rc;

use super::everywhere::{Admitted, WebhooksReady};
use super::objects::Manifest;
use super::refusal::existing;
use crate::input::manifest::Object;
use crate::kube::{DryRun, Path, Reader};
use crate::model::{Cause, Evaluation, Finding, GracePeriod, Proof, Unproven};
use crate::probe::backend::{self, BackendHealth};
use crate::probe::{self, Distrust, Route};
use crate::requirements::context::{Context, Requirement};
use crate::requirements::webhook::require_webhooks;
use crate::rules::admission::{Coverage, Hook, Operation, Request};
use crate::rules::answer::{Answer, Refusal, Stage};
use crate::rules::crd::Definition;
use crate::rules::labels::{self, Labels, Metadata};

/// The object at this position would be admitted.
#[derive(Hash)]
pub struct Admits {
    pub manifest: Rc<Manifest>,
    pub index: usize,
}

/// One object on its way to the API server.
struct Trial<'a> {
    admits: &'a Admits,
    manifest: &'a Manifest,
    context: &'a Context,
    reader: &'a Reader,
    object: &'a Object,
    hooks: Vec<Rc<Hook>>,
    definition: Option<Rc<Definition>>,
    request: Request,
}

impl Requirement for Admits {
    async fn evaluate(&self, context: &Context) -> Evaluation {
        let (manifest, reader) = (&*self.manifest, context.reader());
        let object = &manifest.objects()[self.index];
        let (served, is_served) = match reader.kind(&object.api_version, &object.kind).await {
            Ok(served) => (served, true),
            Err(finding) if finding.cause == Cause::KindNotServed => {
                (manifest.defined_here(object).ok_or(finding)?, false)
            }
            Err(finding) => return Err(finding),
        };
        let (hooks, definition, request, is_aggregated) = futures::try_join!(
            reader.hooks(),
            reader.definition(&served.resource),
            manifest.planned_request(reader, object, &served),
            reader.is_aggregated(&object.api_version),
        )?;
        let trial =
            Trial { admits: self, manifest, context, reader, object, hooks, definition, request };
        if !is_served {
            return Ok(trial.unsendable(Cause::NeedsSibling, "needs the CRD in the same manifest"));
        }
        if is_aggregated {
            return Ok(trial.unsendable(
                Cause::Withheld,
                "belongs to an aggregated API, which may not honour a dry run",
            ));
        }
        if served.resource.is_withheld() {
            return Ok(trial.withheld());
        }
        match trial.namespace().await? {
            Some(namespace) => trial.run(&namespace).await,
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
            || self.reader.namespace(home).await?.is_some_and(|ns| meets_same_hooks(&ns))
        {
            return Ok(Some(home.to_owned()));
        }
        let others = probe::ranked_namespaces(self.reader.namespaces().await?, None);
        Ok(others.iter().find(|it| meets_same_hooks(it)).map(|namespace| namespace.name.clone()))
    }

    /// A create, or a forced apply if the object exists.
    async fn run(mut self, namespace: &str) -> Evaluation {
        let is_borrowed = namespace != self.manifest.namespace_of(self.object);
        let collection = Path::of(&self.request.served, Some(namespace));
        let mut body = self.object.body.clone();
        body["metadata"]["namespace"] = self.request.served.namespaced.then_some(namespace).into();
        let create = DryRun::create(collection.clone(), &body);

        let mut write = create.clone();
        if let Some(path) =
            self.object.name.as_ref().filter(|_| !is_borrowed).map(|name| collection.join(name))
            && let Some(stored) = existing(self.reader, &path).await?
        {
            self.request.operation = Operation::Update;
            self.request.labels =
                stored.labels.clone().into_iter().chain(self.request.labels).collect();
            self.request.old_labels = Some(stored.labels);
            write = DryRun::apply(path, &body);
        }

        self.webhooks_have_endpoints().await?;

        let labels_after = match self.send(&write).await? {
            Answer::Accepted(returned) => labels::of(&returned),
            Answer::Exists if is_borrowed => self.request.labels.clone(),
            Answer::Exists => {
                self.request.operation = Operation::Update;
                let why = "exists, and the gate could not read it to dry-run an update";
                return Ok(self.excused(
                    self.finding(Cause::ProbeForbidden, why).tolerated(GracePeriod::Access),
                ));
            }
            Answer::Refused(refusal)
                if self.is_refused_for_leftovers(&refusal, &create).await? =>
            {
                let why = "is valid alone, but not when merged into the stored object";
                return Ok(self.excused(
                    self.finding(Cause::ApplyDiffers, why).tolerated(GracePeriod::Access),
                ));
            }
            Answer::Refused(refusal) => {
                self.distrust_after(&refusal);
                let excuse =
                    self.manifest.excuse(self.reader, self.object, &self.request, &refusal);
                return Ok(self.excused(excuse.await?));
            }
        };
        self.admitted(write, body, &labels_after);
        Ok(Proof::default())
    }

    async fn send(&self, write: &DryRun) -> Result<Answer, Finding> {
        self.context.prober.dry_run(&self.reader.api.any_server, write).await
    }

    /// A dry run would only say the same, and endpoints can be watched.
    async fn webhooks_have_endpoints(&self) -> Result<(), Finding> {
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

    fn distrust_after(&self, refusal: &Refusal) {
        let history = &self.context.prober.history;
        let distrust = match refusal.stage {
            Stage::Denied { .. } => Distrust::LongRun,
            _ if history.was_admitted.get() => Distrust::LongRun,
            _ => Distrust::EveryServer,
        };
        history.distrust.set(distrust.max(history.distrust.get()));
    }

    fn admitted(self, write: DryRun, body: serde_json::Value, labels_after: &Labels) {
        let Self { admits, context, hooks, definition, request, .. } = self;
        let history = &context.prober.history;
        history.was_admitted.set(true);
        let hooks = hooks.into_iter().map(|hook| (hook.covered(&request, labels_after), hook));
        let hooks: Vec<_> =
            hooks.filter(|(it, _)| *it != Coverage::No).map(|(it, hook)| (hook, it)).collect();
        let distrust = history.distrust.get();
        if hooks.is_empty() && definition.is_none() && distrust == Distrust::None {
            return;
        }
        let has_one_mutator = hooks.iter().filter(|(hook, _)| hook.mutating).count() == 1;
        let markable = (has_one_mutator && request.operation == Operation::Create).then_some(body);
        let (manifest, index) = (Rc::clone(&admits.manifest), admits.index);
        let admitted =
            Admitted { manifest, index, write, request, hooks, markable, definition, distrust };
        context.require(WebhooksReady(Rc::new(admitted)));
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
            && self.send(create).await? == Answer::Exists)
    }

    /// Such an object is not even looked up, so it may be a create or an update.
    fn withheld(&self) -> Proof {
        let update = Request { operation: Operation::Update, ..self.request.clone() };
        let routes: Vec<Route> = self.met_by(&self.request).chain(self.met_by(&update)).collect();
        let Some(route) = routes.first() else { return Proof::default() };
        let withheld =
            self.finding(Cause::Withheld, &format!("is never sent, and {route} covers it"));
        require_webhooks(self.context, routes, &self.manifest.probe_options());
        withheld.tolerated(GracePeriod::None).into()
    }

    fn unsendable(&self, cause: Cause, why: &str) -> Proof {
        self.excused(self.finding(cause, why).tolerated(GracePeriod::None))
    }

    /// The object cannot be tried, so the webhooks that it will meet are probed without it.
    fn excused(&self, unproven: Unproven) -> Proof {
        let served = &self.request.served;
        let conversion = self.manifest.conversion_for(self.object, served, self.definition.clone());
        let routes: Vec<Route> = self.met_by(&self.request).chain(conversion).collect();
        if !routes.is_empty() {
            require_webhooks(self.context, routes, &self.manifest.probe_options());
        }
        unproven.into()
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
