//! Where a probe goes and what it carries, so that a route's rules and selectors take it in.

use std::rc::Rc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::{Value, json};

use super::object::{ANNOTATION, USUAL_LABELS, builtin};
use super::route::Route;
use client::kube::{DryRun, Path};
use model::rules::admission::{Coverage, Request};
use model::rules::crd::Definition;
use model::rules::kinds::{GroupResource, Served};
use model::rules::labels::{self, Labels, Metadata};

const MAX_PLACES: usize = 3;

/// What the caller wants of the probes.
#[derive(Clone, Default, Hash)]
pub struct ProbeOptions {
    /// Tried first. With `strict`, nothing else is.
    pub resources: Vec<GroupResource>,
    pub strict: bool,
    /// The user did not name these webhooks, so one that is failing open is waited for, not demanded.
    pub unnamed: bool,
    /// The kinds that they cover need not exist yet.
    pub may_cover_nothing: bool,
}

/// Where one probe goes.
#[derive(Clone)]
pub struct Place {
    pub namespace: Option<String>,
    /// The existing object, for an update.
    pub name: Option<String>,
    pub request: Request,
}

impl Place {
    /// With the labels that most objects have, unless the route would then pass the probe by.
    pub fn with_usual_labels(&self, route: &Route) -> Self {
        let mut fuller = self.clone();
        for (key, value) in
            USUAL_LABELS.into_iter().filter(|_| !self.request.served.is_namespaces())
        {
            fuller.request.labels.entry(key.to_owned()).or_insert_with(|| value.to_owned());
        }
        seen_by(route, [fuller]).pop().unwrap_or_else(|| self.clone())
    }
}

pub struct Probe {
    pub write: DryRun,
    pub request: Request,
    pub namespace: Option<String>,
    /// The body, if this is a create.
    pub created: Option<Value>,
    pub definition: Option<Rc<Definition>>,
    /// It is an update or a copy of a stored object, and so not of the gate's own making.
    pub is_stored: bool,
}

impl Probe {
    pub fn new(place: &Place, shape: &Value, definition: Option<Rc<Definition>>) -> Self {
        let Place { namespace, name, request } = place.clone();
        let collection = Path::of(&request.served, namespace.as_deref());
        let (write, created) = if let Some(name) = name {
            let change = json!({"metadata": {"annotations": {ANNOTATION: "true"}}});
            (DryRun::patch(collection.join(&name), &change), None)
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
        Self { write, request, namespace, is_stored: created.is_none(), created, definition }
    }
}

/// Namespaces to probe in: `home` and `default` first, since access is most likely there.
pub fn ranked_namespaces(mut all: Vec<Rc<Metadata>>, home: Option<&str>) -> Vec<Rc<Metadata>> {
    all.retain(|namespace| !namespace.is_being_deleted);
    all.sort_by_key(|it| {
        (Some(&*it.name) != home, it.name != "default", it.name.starts_with("kube-"))
    });
    all
}

pub fn places_to_create(
    route: &Route,
    request: &Request,
    namespaces: Vec<Rc<Metadata>>,
) -> Vec<Place> {
    let Some(labels) = labels_for(route, &request.served) else { return Vec::new() };
    if !request.served.namespaced {
        return seen_by(route, [place(request, None, None, labels)]);
    }
    let home = route.backend().service().map(|service| service.namespace.as_str());
    let namespaces = ranked_namespaces(namespaces, home);
    seen_by(route, namespaces.iter().map(|it| place(request, Some(it), None, labels.clone())))
}

/// Of those stored objects that the route covers.
pub fn places_of(
    route: &Route,
    request: &Request,
    namespaces: &[Rc<Metadata>],
    existing: Vec<Metadata>,
) -> Vec<Place> {
    let places = existing.into_iter().filter_map(|object| {
        let is_its_own = |it: &&Rc<Metadata>| Some(&it.name) == object.namespace.as_ref();
        let namespace = namespaces.iter().find(is_its_own).filter(|it| !it.is_being_deleted);
        (namespace.is_some() == request.served.namespaced)
            .then(|| place(request, namespace.map(|it| &**it), Some(object.name), object.labels))
    });
    seen_by(route, places)
}

fn place(
    request: &Request,
    namespace: Option<&Metadata>,
    name: Option<String>,
    labels: Labels,
) -> Place {
    let own_labels = request.served.is_namespaces().then(|| labels.clone());
    let namespace_labels = namespace.map(|namespace| namespace.labels.clone()).or(own_labels);
    let request = Request { namespace_labels, labels, ..request.clone() };
    Place { namespace: namespace.map(|namespace| namespace.name.clone()), name, request }
}

fn seen_by(route: &Route, places: impl IntoIterator<Item = Place>) -> Vec<Place> {
    let is_seen =
        |it: &Place| route.hook().is_none_or(|hook| hook.covers(&it.request) != Coverage::No);
    places.into_iter().filter(is_seen).take(MAX_PLACES).collect()
}

/// Labels that the route selects, with the gate's own among them unless the selector objects.
fn labels_for(route: &Route, served: &Served) -> Option<Labels> {
    let ours =
        LabelSelector { match_labels: Some(builtin::probe_labels()), match_expressions: None };
    let mut selectors = vec![&ours];
    selectors.extend(route.hook().map(|hook| &hook.object_selector));
    selectors
        .extend(route.hook().filter(|_| served.is_namespaces()).map(|it| &it.namespace_selector));
    let labels = labels::satisfying(&selectors).or_else(|| labels::satisfying(&selectors[1..]))?;
    // The server overwrites this label with the generated name, which no selector can have named.
    (!served.is_namespaces() || !labels.contains_key("kubernetes.io/metadata.name"))
        .then_some(labels)
}
