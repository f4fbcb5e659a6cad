//! Sends one object of a manifest as a dry run, or says why it cannot be sent.

use std::rc::Rc;

use serde::Deserialize;
use serde_json::Value;

use super::Manifest;
use crate::cluster::{DryRun, Path, View};
use crate::input::manifest::Object;
use crate::probe::{self, Memory, Route, Sign};
use crate::rules::admission::{Coverage, Hook, Operation, Request};
use crate::rules::answer::{Answer, Stage};
use crate::rules::crd::Definition;
use crate::rules::kinds::{GroupResource, Served};
use crate::rules::labels::{self, Labels, Metadata};
use crate::rules::mutation;
use crate::verdict::{Cause, Doubt, Finding, Patience};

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
        let hooks = view.hooks().await?;
        let covering = |request: &Request| -> Vec<Rc<Hook>> {
            hooks.iter().filter(|hook| hook.covers(request) != Coverage::No).cloned().collect()
        };
        let definition = view.definition(&served.resource).await?;
        let excused = |doubt: Option<Doubt>, hooks: Vec<Rc<Hook>>| {
            let conversion = self.conversion_for(object, &served, definition.clone());
            let routes = hooks.into_iter().map(Route::Admission).chain(conversion).collect();
            Ok(Outcome::Excused { doubt, routes, resource: served.resource.clone() })
        };
        let unsendable = |cause, why: String| {
            Some(Finding::new(cause, format!("{object} {why}")).tolerated(Patience::None))
        };

        let mut request = self.request_for(view, object, &served).await?;
        if !is_served {
            return excused(
                unsendable(Cause::NeedsSibling, "needs the CRD in the same manifest".into()),
                covering(&request),
            );
        }
        if view.is_aggregated(&object.api_version).await? {
            let why = "belongs to an aggregated API, which may not honour a dry run";
            return excused(unsendable(Cause::Withheld, why.into()), Vec::new());
        }
        if served.resource.is_withheld() {
            let mut hooks = covering(&request);
            hooks.extend(covering(&Request { operation: Operation::Update, ..request }));
            let why = hooks
                .first()
                .map(|hook| format!("is never sent, and webhook {} covers it", hook.name));
            return excused(why.and_then(|why| unsendable(Cause::Withheld, why)), hooks);
        }

        let home = self.namespace_of(object);
        let mut namespace = home.to_owned();
        if served.namespaced {
            let revisions = |request: &Request| {
                covering(request).iter().map(|h| h.revision()).collect::<Vec<_>>()
            };
            let meets_same_hooks = |ns: &Metadata| {
                revisions(&Request { namespace_labels: Some(ns.labels.clone()), ..request.clone() })
                    == revisions(&request)
            };
            if !view.namespace(home).await?.is_some_and(|ns| meets_same_hooks(&ns)) {
                let Some(other) =
                    probe::ranked_namespaces(view, None).await?.into_iter().find(meets_same_hooks)
                else {
                    let why = format!(
                        "needs namespace {home} of the same manifest, and no other meets the same webhooks"
                    );
                    return excused(unsendable(Cause::NeedsSibling, why), covering(&request));
                };
                namespace = other.name;
            }
        }

        let is_borrowed = namespace != home;
        let collection = Path::of(&served, Some(&namespace));
        let mut body = object.body.clone();
        body["metadata"]["namespace"] =
            if served.namespaced { namespace.into() } else { Value::Null };
        let create = DryRun::create(collection.clone(), &body);
        let path = object.name.as_ref().filter(|_| !is_borrowed).map(|name| collection.join(name));
        let stored = match &path {
            Some(path) => existing(view, path).await?,
            None => None,
        };
        let write = match path.zip(stored) {
            Some((path, stored)) => {
                request.operation = Operation::Update;
                request.labels = stored.labels.clone().into_iter().chain(request.labels).collect();
                request.old_labels = Some(stored.labels);
                DryRun::apply(path, &body)
            }
            None => create.clone(),
        };

        let mut connection = view.api.connect().await?;
        let (labels_after, is_marked) = match connection.dry_run(&write).await? {
            Answer::Accepted(returned) => {
                let is_created = request.operation == Operation::Create;
                (
                    labels::of(&returned),
                    is_created && mutation::is_visible(&body, &returned, definition.as_deref()),
                )
            }
            Answer::Exists if is_borrowed => (request.labels.clone(), false),
            Answer::Exists => {
                let seen =
                    format!("{object} exists, and the gate could not read it to dry-run an update");
                let doubt = Finding::new(Cause::ProbeForbidden, seen).tolerated(Patience::Access);
                return excused(
                    Some(doubt),
                    covering(&Request { operation: Operation::Update, ..request }),
                );
            }
            Answer::Refused(refusal) => {
                // This apply keeps stored fields that the real one, as their owner, would remove.
                let may_be_leftovers = request.operation == Operation::Update
                    && refusal.stage == Stage::Schema
                    && !["immutable", "Forbidden", "may not change"]
                        .iter()
                        .any(|word| refusal.message.contains(word));
                let doubt =
                    if may_be_leftovers && connection.dry_run(&create).await? == Answer::Exists {
                        let seen = format!(
                            "{object} is valid alone, but not when merged into the stored object"
                        );
                        Finding::new(Cause::ApplyDiffers, seen).tolerated(Patience::Access)
                    } else {
                        let excuse = self.excuse(view, object, &request, &refusal).await;
                        excuse.inspect_err(|_| memory.note(Sign::Refused(write, refusal)))?
                    };
                return excused(Some(doubt), covering(&request));
            }
        };
        let marked = is_marked.then_some(body);
        Ok(Outcome::Admitted(Box::new(Sent { write, request, labels_after, marked, definition })))
    }

    /// The conversion webhook that the object will meet, unless this very manifest brings its Service.
    fn conversion_for(
        &self,
        object: &Object,
        served: &Served,
        stored: Option<Rc<Definition>>,
    ) -> Option<Route> {
        let own = self.crd_for(object).and_then(|crd| Definition::deserialize(crd).ok());
        let route = Route::conversion_of(&own.map(Rc::new).or(stored)?, &served.version)?;
        let is_its_service = |other: &Object| {
            route.backend().service().is_some_and(|service| {
                other.is("", "Service")
                    && other.name.as_deref() == Some(&service.name)
                    && self.namespace_of(other) == service.namespace
            })
        };
        (!self.objects().iter().any(is_its_service)).then_some(route)
    }

    /// The create as webhooks will see it once the manifest's own namespaces are in place.
    async fn request_for(
        &self,
        view: &View,
        object: &Object,
        served: &Served,
    ) -> Result<Request, Finding> {
        let namespace_labels = if served.is_namespaces() {
            Some(self.labels_to_come(view, object.name.as_deref().unwrap_or_default()).await?)
        } else if served.namespaced {
            Some(self.labels_to_come(view, self.namespace_of(object)).await?)
        } else {
            None
        };
        Ok(Request {
            served: served.clone(),
            other_versions: probe::other_versions(view, served).await?,
            operation: Operation::Create,
            namespace_labels,
            labels: labels::of(&object.body),
            old_labels: None,
        })
    }

    async fn labels_to_come(&self, view: &View, namespace: &str) -> Result<Labels, Finding> {
        let is_named = |object: &&Object| object.name.as_deref().unwrap_or_default() == namespace;
        let own = self.objects().iter().filter(|object| object.is("", "Namespace")).find(is_named);
        let stored = if namespace.is_empty() { None } else { view.namespace(namespace).await? };
        if own.is_none() && stored.is_none() {
            return Err(Finding::new(
                Cause::NamespaceMissing,
                format!("namespace {namespace} does not exist"),
            ));
        }
        let mut labels = stored.map(|stored| stored.labels).unwrap_or_default();
        labels.extend(own.iter().flat_map(|own| labels::of(&own.body)));
        labels.insert("kubernetes.io/metadata.name".to_owned(), namespace.to_owned());
        Ok(labels)
    }
}

/// An object that the gate may not read is taken to be missing; the dry run will tell.
pub(super) async fn existing(view: &View, path: &Path) -> Result<Option<Metadata>, Finding> {
    match view.metadata(path).await {
        Err(finding) if finding.cause == Cause::ReadForbidden => Ok(None),
        read => read,
    }
}
