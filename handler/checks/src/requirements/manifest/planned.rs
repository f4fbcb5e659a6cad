//! What an object of the manifest will meet when it is really applied, after its siblings.

use std::rc::Rc;

use serde::Deserialize;

use super::objects::Manifest;
use crate::probe::{self, Route};
use client::kube::Reader;
use model::input::manifest::Object;
use model::rules::admission::{Operation, Request};
use model::rules::crd::Definition;
use model::rules::kinds::Served;
use model::rules::labels::{self, Labels};
use model::{Cause, Finding};

impl Manifest {
    /// The conversion webhook that the object will meet, unless this very manifest brings its Service.
    pub(super) fn conversion_for(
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
    pub(super) async fn planned_request(
        &self,
        reader: &Reader,
        object: &Object,
        served: &Served,
    ) -> Result<Request, Finding> {
        let namespace_labels = if served.is_namespaces() {
            Some(self.labels_to_come(reader, object.name.as_deref().unwrap_or_default()).await?)
        } else if served.namespaced {
            Some(self.labels_to_come(reader, self.namespace_of(object)).await?)
        } else {
            None
        };
        Ok(Request {
            served: served.clone(),
            other_versions: probe::other_versions(reader, served).await?,
            operation: Operation::Create,
            namespace_labels,
            labels: labels::of(&object.body),
            old_labels: None,
        })
    }

    async fn labels_to_come(&self, reader: &Reader, namespace: &str) -> Result<Labels, Finding> {
        let is_named = |object: &&Object| object.name.as_deref().unwrap_or_default() == namespace;
        let own = self.foundations().filter(|object| object.is("", "Namespace")).find(is_named);
        let stored = if namespace.is_empty() { None } else { reader.namespace(namespace).await? };
        if own.is_none() && stored.is_none() {
            return Err(Finding::new(
                Cause::NamespaceMissing,
                format!("namespace {namespace} does not exist"),
            ));
        }
        let mut labels = stored.map(|stored| stored.labels.clone()).unwrap_or_default();
        labels.extend(own.iter().flat_map(|own| labels::of(&own.body)));
        labels.insert("kubernetes.io/metadata.name".to_owned(), namespace.to_owned());
        Ok(labels)
    }
}
