//! A manifest as a whole: what its objects share, and what they bring for each other.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use serde_json::Value;

use crate::probe::ProbeOptions;
use client::kube::{Error, Path, Reader};
use model::input::cel::Expression;
use model::input::manifest::{Object, Objects};
use model::rules::grants::Grants;
use model::rules::kinds::{GroupResource, Served, guess_resource, split_api_version};
use model::rules::labels::Metadata;
use model::rules::{template, text};
use model::{Cause, Finding, digest};

/// If this many of its objects are not stored, and none is, the rest are unlikely to be.
const MISSING_TO_SEEM_NEW: usize = 16;

pub struct Manifest {
    pub(super) objects: Rc<Objects>,
    /// One for each workload. Their positions follow those of the objects.
    pub(super) pods: Vec<Object>,
    /// For objects that name none.
    namespace: String,
    pub(super) expect: Option<Expression>,
    digest: u64,
    /// The positions of its CRDs and Namespaces, which every other object looks for.
    pub(super) foundations: Vec<usize>,
    /// How many lookups found nothing. `None` once one has found its object.
    missing: Cell<Option<usize>>,
}

impl Hash for Manifest {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.digest, &self.namespace, &self.expect).hash(state);
    }
}

fn is_crd(object: &Object) -> bool {
    object.is("apiextensions.k8s.io", "CustomResourceDefinition")
}

impl Manifest {
    pub fn new(objects: Rc<Objects>, namespace: &str, expect: Option<Expression>) -> Self {
        let digest = digest(Vec::from_iter(objects.0.iter().map(|object| &object.body)));
        let positions = objects.0.iter().enumerate();
        let foundations = positions.filter(|(_, it)| is_crd(it) || it.is("", "Namespace"));
        let foundations = foundations.map(|(index, _)| index).collect();
        let pods = objects.0.iter().filter_map(Object::pod).collect();
        Self {
            objects,
            pods,
            namespace: namespace.to_owned(),
            expect,
            digest,
            foundations,
            missing: Cell::new(Some(0)),
        }
    }

    pub fn objects(&self) -> &[Object] {
        &self.objects.0
    }

    pub(super) fn object_or_pod(&self, index: usize) -> &Object {
        self.objects().get(index).unwrap_or_else(|| &self.pods[index - self.objects().len()])
    }

    pub(super) fn foundations(&self) -> impl Iterator<Item = &Object> {
        self.foundations.iter().map(|&index| &self.objects()[index])
    }

    pub(super) fn namespace_of<'a>(&'a self, object: &'a Object) -> &'a str {
        object.namespace.as_deref().unwrap_or(&self.namespace)
    }

    /// An object that the gate may not read is taken to be missing; the dry run will tell.
    pub(super) async fn look_up(
        &self,
        reader: &Reader,
        path: &Path,
    ) -> Result<Option<Metadata>, Finding> {
        let stored = match reader.metadata(path).await {
            Err(Error::Forbidden(_)) => None,
            read => read?,
        };
        self.missing.update(|missing| missing.filter(|_| stored.is_none()).map(|it| it + 1));
        Ok(stored)
    }

    pub(super) fn seems_new(&self) -> bool {
        self.missing.get() >= Some(MISSING_TO_SEEM_NEW)
    }

    /// The CRD in this same manifest that defines the object's kind.
    pub(super) fn crd_for(&self, object: &Object) -> Option<&Value> {
        self.foundations().filter(|it| is_crd(it)).map(|crd| &crd.body).find(|crd| {
            crd["spec"]["group"] == object.group() && crd["spec"]["names"]["kind"] == *object.kind
        })
    }

    /// The object's resource as that CRD will serve it.
    pub(super) fn defined_here(&self, object: &Object) -> Option<Served> {
        let (group, version) = split_api_version(&object.api_version);
        let spec = &self.crd_for(object)?["spec"];
        Some(Served {
            resource: GroupResource::new(group, text(&spec["names"]["plural"])),
            version: version.to_owned(),
            kind: object.kind.to_string(),
            namespaced: spec["scope"] != "Cluster",
            has_status: false,
            verbs: Vec::new(),
        })
    }

    /// What the object's resource is likely to be called, for granting access to it.
    pub fn resources_of(&self, object: &Object, grants: &Grants) -> Vec<GroupResource> {
        match self.defined_here(object) {
            Some(served) => vec![served.resource],
            None => grants.resources_of(&object.api_version, &object.kind),
        }
    }

    /// A workload's Pod stands for it.
    pub(super) fn expectation_for(&self, object: &Object) -> Option<&Expression> {
        let is_workload = template::place_of_template(object.group(), &object.kind).is_some();
        self.expect.as_ref().filter(|_| !is_workload)
    }

    /// `admitted` is what a dry run made of the object.
    pub(super) fn is_as_expected(&self, object: &Object, admitted: &Value) -> Result<(), Finding> {
        let Some(expect) = self.expectation_for(object) else { return Ok(()) };
        let finding = match expect.is_true_of(admitted) {
            Ok(true) => return Ok(()),
            Ok(false) => Finding::new(Cause::NotMutated, format!("{expect} is false")),
            Err(finding) => finding,
        };
        Err(finding.reworded(|seen| format!("{object} was admitted, but {seen}")))
    }

    /// A webhook that no object can be sent to is probed with the manifest's kinds first, since
    /// those are the ones that the gate has access to.
    pub(super) fn probe_options(&self) -> ProbeOptions {
        let kinds: BTreeSet<_> =
            self.objects().iter().chain(&self.pods).map(|it| (&it.api_version, &it.kind)).collect();
        let resources =
            kinds.into_iter().map(|(api_version, kind)| guess_resource(api_version, kind));
        ProbeOptions {
            resources: resources.collect(),
            may_cover_nothing: true,
            unnamed: true,
            strict: false,
        }
    }
}
