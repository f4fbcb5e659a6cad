//! CRDs. A real one can be a megabyte of schema, so each is fetched whole only when it changes.

use std::rc::Rc;

use futures::{StreamExt, TryStreamExt};
use serde_json::Value;

use super::{Form, Path, View};
use crate::model::Finding;
use crate::rules::crd::Definition;
use crate::rules::items;
use crate::rules::kinds::{GroupResource, Served};
use crate::rules::labels::{Metadata, Stub};

const SIDE_BY_SIDE: usize = 8;
/// Even metadata can be large: `kubectl apply` keeps a copy of the whole CRD in an annotation.
const STUB_PAGE_SIZE: usize = 100;

fn collection() -> Path {
    Path::collection("apiextensions.k8s.io/v1", None, "customresourcedefinitions")
}

impl View {
    pub async fn definition(
        &self,
        resource: &GroupResource,
    ) -> Result<Option<Rc<Definition>>, Finding> {
        if !resource.group.contains('.') {
            return Ok(None);
        }
        match self.metadata(&collection().join(&resource.to_string())).await? {
            Some(metadata) => self.current(&metadata).await,
            None => Ok(None),
        }
    }

    pub async fn definitions(&self) -> Result<Rc<Vec<Rc<Definition>>>, Finding> {
        self.once("", async {
            let stubs: Vec<Stub> = self
                .api
                .list_by(STUB_PAGE_SIZE, usize::MAX, &collection(), Form::MetadataList)
                .await?;
            // One by one, so that what has been read is kept if a later read fails.
            let reads = futures::stream::iter(&stubs).map(|stub| self.current(&stub.metadata));
            reads.buffered(SIDE_BY_SIDE).try_filter_map(async |found| Ok(found)).try_collect().await
        })
        .await
    }

    /// The OpenAPI schema of a custom resource, or `None` for a built-in one.
    pub async fn schema(&self, served: &Served) -> Result<Option<Value>, Finding> {
        if !served.resource.group.contains('.') {
            return Ok(None);
        }
        let path = collection().join(&served.resource.to_string());
        Ok(self.api.get::<Value>(&path, Form::Whole).await?.map(|definition| {
            let versions = items(&definition["spec"]["versions"]);
            let version = versions.iter().find(|version| version["name"] == *served.version);
            version.map(|version| version["schema"]["openAPIV3Schema"].clone()).unwrap_or_default()
        }))
    }

    async fn current(&self, metadata: &Metadata) -> Result<Option<Rc<Definition>>, Finding> {
        if let Some(known) = self.known(metadata) {
            return Ok(Some(known));
        }
        let fetched = self.api.get(&collection().join(&metadata.name), Form::Whole).await?;
        Ok(fetched.map(|definition| self.remember(definition)))
    }

    fn known(&self, metadata: &Metadata) -> Option<Rc<Definition>> {
        let known = self.api.definitions.borrow().get(&metadata.name).cloned();
        known.filter(|known| known.metadata.resource_version == metadata.resource_version)
    }

    fn remember(&self, definition: Definition) -> Rc<Definition> {
        let definition = Rc::new(definition);
        let name = definition.metadata.name.clone();
        self.api.definitions.borrow_mut().insert(name, Rc::clone(&definition));
        definition
    }
}
