//! The kinds that a route covers, and the places where a probe of each would be seen.

use std::rc::Rc;

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;
use kube_core::{PartialObjectMeta, Selector};
use serde_json::Value;

use super::choice::{self, Place, ProbeOptions};
use super::object::{builtin, schema};
use super::route::Route;
use client::kube::Error;
use client::kube::{Form, Path, Reader};
use model::rules::admission::{self, Operation, Request};
use model::rules::crd::Definition;
use model::rules::kinds::{GroupResource, Served, api_version};
use model::rules::labels::{Labels, Metadata};

const MAX_KINDS: usize = 12;
const OBJECTS_TO_CONSIDER: usize = 50;

#[derive(Default)]
pub struct Kinds {
    pub served: Vec<(Served, Operation)>,
    /// Named by a rule, and not served.
    pub missing: Vec<GroupResource>,
}

pub async fn kinds(reader: &Reader, route: &Route, options: &ProbeOptions) -> Result<Kinds, Error> {
    let mut kinds = Kinds::default();
    let is_allowed = |resource: &GroupResource| {
        !resource.is_withheld() && (!options.strict || options.resources.contains(resource))
    };
    match route {
        Route::Conversion { definition, .. } if is_allowed(&definition.resource()) => {
            let served = reader.served(&definition.resource()).await?.into_iter();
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
                    let named = resources_of(reader, rule, options).await?;
                    for resource in named.into_iter().filter(is_allowed) {
                        if kinds.served.len() >= MAX_KINDS.max(options.resources.len()) {
                            break;
                        }
                        kinds.add(reader, rule, resource, operation).await?;
                    }
                }
            }
        }
    }
    kinds.served.sort_by_key(|(served, _)| !options.resources.contains(&served.resource));
    Ok(kinds)
}

impl Kinds {
    async fn add(
        &mut self,
        reader: &Reader,
        rule: &RuleWithOperations,
        resource: GroupResource,
        operation: Operation,
    ) -> Result<(), Error> {
        if self.served.iter().any(|(known, _)| known.resource == resource) {
            return Ok(());
        }
        for version in versions_of(reader, rule, &resource.group).await? {
            let api_version = api_version(&resource.group, &version);
            if reader.is_aggregated(&api_version).await? {
                return Ok(());
            }
            if let Some(served) = reader.resource(&resource, &version).await? {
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
    reader: &Reader,
    rule: &RuleWithOperations,
    options: &ProbeOptions,
) -> Result<Vec<GroupResource>, Error> {
    let mut found = options.resources.clone();
    if !options.strict {
        let is_wild = admission::plurals(rule).any(|plural| plural == "*");
        let built_in = builtin::resources().filter(|known| admission::names_resource(rule, known));
        found.extend(built_in);
        for group in rule.api_groups.iter().flatten() {
            if group == "*" && found.is_empty() {
                found.extend(reader.definition_stubs().await?.iter().map(|stub| stub.resource()));
            } else if group != "*" {
                let plurals = admission::plurals(rule).filter(|plural| *plural != "*");
                found.extend(plurals.map(|plural| GroupResource::new(group, plural)));
                if is_wild {
                    found.extend(whole_group(reader, rule, group).await?);
                }
            }
        }
    }
    found.retain(|resource| admission::names_resource(rule, resource));
    Ok(found)
}

/// A group that is not served stands as one missing resource.
async fn whole_group(
    reader: &Reader,
    rule: &RuleWithOperations,
    group: &str,
) -> Result<Vec<GroupResource>, Error> {
    let mut found = Vec::new();
    for version in versions_of(reader, rule, group).await? {
        let api_version = api_version(group, &version);
        if reader.is_aggregated(&api_version).await? {
            return Ok(Vec::new());
        }
        found.extend(
            reader.resources(&api_version).await?.into_iter().map(|served| served.resource),
        );
    }
    Ok(if found.is_empty() { vec![GroupResource::new(group, "*")] } else { found })
}

async fn versions_of(
    reader: &Reader,
    rule: &RuleWithOperations,
    group: &str,
) -> Result<Vec<String>, Error> {
    let listed = rule.api_versions.clone().unwrap_or_default();
    if listed.iter().any(|version| version == "*") {
        reader.versions(group).await
    } else {
        Ok(listed)
    }
}

/// The other versions in which some webhook would see `served`, under `matchPolicy: Equivalent`.
pub async fn other_versions(reader: &Reader, served: &Served) -> Result<Vec<String>, Error> {
    let hooks = reader.hooks().await?;
    let rules = hooks.iter().flat_map(|hook| &hook.rules);
    let mut named = rules
        .filter(|rule| admission::names_resource(rule, &served.resource))
        .flat_map(|rule| rule.api_versions.iter().flatten());
    if named.all(|version| *version == served.version || version == "*") {
        return Ok(Vec::new());
    }
    Ok(reader.served(&served.resource).await?.into_iter().map(|other| other.version).collect())
}

pub async fn places(
    reader: &Reader,
    route: &Route,
    served: &Served,
    operation: Operation,
) -> Result<Vec<Place>, Error> {
    let request = Request {
        served: served.clone(),
        other_versions: other_versions(reader, served).await?,
        operation,
        namespace_labels: None,
        labels: Labels::new(),
        old_labels: None,
    };
    let namespaces = if served.namespaced { reader.namespaces().await? } else { Vec::new() };
    if operation == Operation::Create {
        return Ok(choice::places_to_create(route, &request, namespaces));
    }
    let selector = route.hook().and_then(|it| Selector::try_from(it.object_selector.clone()).ok());
    let path = Path::of(served, None).selecting(&selector.unwrap_or_default().to_string());
    let existing = reader.api.any_server.list(&path, Form::MetadataList, Some(OBJECTS_TO_CONSIDER));
    let existing: Vec<PartialObjectMeta> = existing.await?;
    let existing = existing.into_iter().map(Metadata::from).collect();
    Ok(choice::places_of(route, &request, &namespaces, existing))
}

/// Objects of this kind to try in turn, without their type. The fullest come last.
pub async fn shapes(reader: &Reader, served: &Served) -> Result<Rc<Option<Vec<Value>>>, Error> {
    let custom = reader.schema(served, schema::objects).await?;
    Ok(if custom.is_some() { custom } else { Rc::new(Some(builtin::objects(&served.resource))) })
}

/// The kind's CRD, if it is needed to recognise the webhook's mark on a probe.
pub async fn definition(
    reader: &Reader,
    route: &Route,
    served: &Served,
) -> Result<Option<Rc<Definition>>, Error> {
    match route.hook().is_some_and(|hook| hook.mutating) {
        true => reader.definition(&served.resource).await,
        false => Ok(None),
    }
}

/// The resources that a probe of these routes may write to, for deriving RBAC.
pub async fn probe_rights(
    reader: &Reader,
    routes: &[Route],
    options: &ProbeOptions,
) -> Result<Vec<(GroupResource, Operation)>, Error> {
    let mut rights = Vec::new();
    for route in routes {
        let kinds = kinds(reader, route, options).await?;
        let rules = route.hook().into_iter().flat_map(|hook| &hook.rules);
        let covers_everything =
            rules.flat_map(|rule| rule.api_groups.iter().flatten()).any(|group| group == "*");
        let needed = if covers_everything && !options.strict { 1 } else { usize::MAX };
        let served = kinds.served.into_iter().take(needed);
        rights.extend(served.map(|(served, operation)| (served.resource, operation)));
    }
    Ok(rights)
}
