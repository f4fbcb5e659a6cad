//! The kinds that a route covers, and the places where a probe of each would be seen.

use std::rc::Rc;

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;

use super::{Route, builtin};
use crate::cluster::{Form, Path, View};
use crate::model::Finding;
use crate::rules::admission::{self, Coverage, Hook, Operation, Request};
use crate::rules::kinds::{GroupResource, Served, api_version};
use crate::rules::labels::{self, Labels, Metadata, Stub};

const MAX_KINDS: usize = 12;
const MAX_PLACES: usize = 3;
const OBJECTS_TO_CONSIDER: usize = 50;
const PROBE_LABEL: (&str, &str) = ("app.kubernetes.io/managed-by", "eks-gate");

/// What the caller wants of the probes.
#[derive(Default)]
pub struct Brief {
    /// Tried first. With `strict`, nothing else is.
    pub resources: Vec<GroupResource>,
    pub strict: bool,
    /// The user did not name these webhooks, so one that is failing open is waited for, not demanded,
    /// and the kinds that they cover need not exist yet.
    pub unnamed: bool,
}

#[derive(Default)]
pub struct Kinds {
    pub served: Vec<(Served, Operation)>,
    /// Named by a rule, and not served.
    pub missing: Vec<GroupResource>,
}

/// Where one probe goes.
pub struct Place {
    pub namespace: Option<String>,
    /// The existing object, for an update.
    pub name: Option<String>,
    pub request: Request,
}

pub async fn kinds(view: &View, route: &Route, brief: &Brief) -> Result<Kinds, Finding> {
    let mut kinds = Kinds::default();
    let is_allowed = |resource: &GroupResource| {
        !resource.is_withheld() && (!brief.strict || brief.resources.contains(resource))
    };
    match route {
        Route::Conversion { definition, .. } if is_allowed(&definition.resource()) => {
            let served = view.served(&definition.resource()).await?.into_iter();
            let converted =
                served.filter(|s| definition.converted_versions().any(|v| v == s.version));
            kinds.served.extend(converted.map(|served| (served, Operation::Create)));
            kinds.missing.extend(kinds.served.is_empty().then(|| definition.resource()));
        }
        Route::Conversion { .. } => {}
        Route::Admission(hook) => {
            for operation in [Operation::Create, Operation::Update] {
                let rules = hook.rules.iter().filter(|rule| operation.is_in(rule));
                for rule in rules
                    .filter(|rule| operation == Operation::Create || !Operation::Create.is_in(rule))
                {
                    let named = resources_of(view, rule, brief).await?;
                    for resource in named.into_iter().filter(is_allowed) {
                        if kinds.served.len() >= MAX_KINDS.max(brief.resources.len()) {
                            break;
                        }
                        kinds.add(view, rule, resource, operation).await?;
                    }
                }
            }
        }
    }
    kinds.served.sort_by_key(|(served, _)| !brief.resources.contains(&served.resource));
    Ok(kinds)
}

impl Kinds {
    async fn add(
        &mut self,
        view: &View,
        rule: &RuleWithOperations,
        resource: GroupResource,
        operation: Operation,
    ) -> Result<(), Finding> {
        if self.served.iter().any(|(known, _)| known.resource == resource) {
            return Ok(());
        }
        for version in versions_of(view, rule, &resource.group).await? {
            let api_version = api_version(&resource.group, &version);
            if view.is_aggregated(&api_version).await? {
                return Ok(());
            }
            let mut listed = view.resources(&api_version).await?.into_iter();
            if let Some(served) = listed.find(|served| served.resource == resource) {
                // What cannot be listed is not stored: a review or a binding acts when it is created.
                if served.allows("create") && served.allows("list") {
                    self.served.push((served, operation));
                }
                return Ok(());
            }
        }
        self.missing.push(resource);
        Ok(())
    }
}

/// The resources that a rule names, with wildcards filled in.
async fn resources_of(
    view: &View,
    rule: &RuleWithOperations,
    brief: &Brief,
) -> Result<Vec<GroupResource>, Finding> {
    let mut found = brief.resources.clone();
    if !brief.strict {
        let is_wild = admission::plurals(rule).any(|plural| plural == "*");
        let built_in = builtin::resources().filter(|known| admission::names_resource(rule, known));
        found.extend(built_in);
        for group in rule.api_groups.iter().flatten() {
            if group == "*" && found.is_empty() {
                found.extend(
                    view.definitions().await?.iter().map(|definition| definition.resource()),
                );
            } else if group != "*" {
                let plurals = admission::plurals(rule).filter(|plural| *plural != "*");
                found.extend(plurals.map(|plural| GroupResource::new(group, plural)));
                if is_wild {
                    found.extend(whole_group(view, rule, group).await?);
                }
            }
        }
    }
    found.retain(|resource| admission::names_resource(rule, resource));
    Ok(found)
}

/// A group that is not served stands as one missing resource.
async fn whole_group(
    view: &View,
    rule: &RuleWithOperations,
    group: &str,
) -> Result<Vec<GroupResource>, Finding> {
    let mut found = Vec::new();
    for version in versions_of(view, rule, group).await? {
        let api_version = api_version(group, &version);
        if view.is_aggregated(&api_version).await? {
            return Ok(Vec::new());
        }
        found.extend(view.resources(&api_version).await?.into_iter().map(|served| served.resource));
    }
    Ok(if found.is_empty() { vec![GroupResource::new(group, "*")] } else { found })
}

async fn versions_of(
    view: &View,
    rule: &RuleWithOperations,
    group: &str,
) -> Result<Vec<String>, Finding> {
    let listed = rule.api_versions.clone().unwrap_or_default();
    if listed.iter().any(|version| version == "*") {
        view.versions(group).await
    } else {
        Ok(listed)
    }
}

/// The other versions in which some webhook would see `served`, under `matchPolicy: Equivalent`.
pub async fn other_versions(view: &View, served: &Served) -> Result<Vec<String>, Finding> {
    let hooks = view.hooks().await?;
    let rules = hooks.iter().flat_map(|hook| &hook.rules);
    let mut named = rules
        .filter(|rule| admission::names_resource(rule, &served.resource))
        .flat_map(|rule| rule.api_versions.iter().flatten());
    if named.all(|version| *version == served.version || version == "*") {
        return Ok(Vec::new());
    }
    Ok(view.served(&served.resource).await?.into_iter().map(|other| other.version).collect())
}

/// Namespaces to probe in: `home` and `default` first, since access is most likely there.
pub async fn ranked_namespaces(view: &View, home: Option<&str>) -> Result<Vec<Metadata>, Finding> {
    let all = view.namespaces().await?;
    let living = all.iter().map(|stub| &stub.metadata).filter(|ns| ns.deletion_timestamp.is_none());
    let mut ranked: Vec<Metadata> = living.cloned().collect();
    ranked.sort_by_key(|ns| {
        (Some(&*ns.name) != home, ns.name != "default", ns.name.starts_with("kube-"))
    });
    Ok(ranked)
}

pub async fn places(
    view: &View,
    route: &Route,
    served: &Served,
    operation: Operation,
) -> Result<Vec<Place>, Finding> {
    let hook = match route {
        Route::Admission(hook) => Some(hook),
        Route::Conversion { .. } => None,
    };
    let template = Request {
        served: served.clone(),
        other_versions: other_versions(view, served).await?,
        operation,
        namespace_labels: None,
        labels: Labels::new(),
        old_labels: None,
    };
    let home = route.backend().service().map(|service| service.namespace.as_str());
    let namespaces =
        if served.namespaced { ranked_namespaces(view, home).await? } else { Vec::new() };
    let place = |namespace: Option<&Metadata>, name: Option<String>, labels: Labels| {
        let own_labels = served.is_namespaces().then(|| labels.clone());
        let namespace_labels = namespace.map(|ns| ns.labels.clone()).or(own_labels);
        let request = Request { namespace_labels, labels, ..template.clone() };
        Place { namespace: namespace.map(|ns| ns.name.clone()), name, request }
    };

    let places: Vec<Place> = match (operation, labels_for(hook, served)) {
        (Operation::Update, _) => {
            let selector =
                hook.and_then(|hook| Selector::try_from(hook.object_selector.clone()).ok());
            let path = Path::of(served, None).selecting(&selector.unwrap_or_default().to_string());
            let existing: Vec<Stub> =
                view.api.list_by(OBJECTS_TO_CONSIDER, 1, &path, Form::MetadataList).await?;
            let existing = existing.into_iter().filter_map(|Stub { metadata }| {
                let namespace =
                    namespaces.iter().find(|ns| Some(&ns.name) == metadata.namespace.as_ref());
                (namespace.is_some() == served.namespaced)
                    .then(|| place(namespace, Some(metadata.name), metadata.labels))
            });
            existing.collect()
        }
        (Operation::Create, None) => Vec::new(),
        (Operation::Create, Some(labels)) if served.namespaced => namespaces
            .iter()
            .map(|namespace| place(Some(namespace), None, labels.clone()))
            .collect(),
        (Operation::Create, Some(labels)) => vec![place(None, None, labels)],
    };
    let is_seen =
        |place: &Place| hook.is_none_or(|hook| hook.covers(&place.request) != Coverage::No);
    Ok(places.into_iter().filter(is_seen).take(MAX_PLACES).collect())
}

pub fn probe_labels() -> Labels {
    Labels::from([(PROBE_LABEL.0.to_owned(), PROBE_LABEL.1.to_owned())])
}

/// Labels that the hook selects, with the gate's own among them unless the selector objects.
fn labels_for(hook: Option<&Rc<Hook>>, served: &Served) -> Option<Labels> {
    let ours = LabelSelector { match_labels: Some(probe_labels()), match_expressions: None };
    let mut selectors = vec![&ours];
    selectors.extend(hook.map(|hook| &hook.object_selector));
    selectors.extend(hook.filter(|_| served.is_namespaces()).map(|hook| &hook.namespace_selector));
    let labels = labels::satisfying(&selectors).or_else(|| labels::satisfying(&selectors[1..]))?;
    // The server overwrites this label with the generated name, which no selector can have named.
    (!served.is_namespaces() || !labels.contains_key("kubernetes.io/metadata.name"))
        .then_some(labels)
}
