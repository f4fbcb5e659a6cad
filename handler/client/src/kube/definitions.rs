//! CRDs. A real one can be a megabyte of schema, so only those that matter are fetched whole.

use std::rc::Rc;

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::core::PartialObjectMeta;
use serde_json::Value;

use super::error::Error;
use super::path::Path;
use super::reader::Reader;
use super::request::Form;
use super::sharing::Listing;
use super::source::Upkeep;
use model::rules::crd::{Definition, DefinitionStub};
use model::rules::items;
use model::rules::kinds::{GroupResource, Served};

const SIDE_BY_SIDE: usize = 8;
/// Even metadata can be large: `kubectl apply` keeps a copy of the whole CRD in an annotation.
const STUBS: Listing = Listing { page_size: 50, indexed_by: None };

type Stub = PartialObjectMeta<CustomResourceDefinition>;

fn path_of(name: &str) -> Path {
    Path::collection("apiextensions.k8s.io/v1", None, "customresourcedefinitions").join(name)
}

impl Reader {
    pub async fn definition(
        &self,
        resource: &GroupResource,
    ) -> Result<Option<Rc<Definition>>, Error> {
        if !resource.group.contains('.') {
            return Ok(None);
        }
        match self.select::<Stub, _>(STUBS, None, Some(&resource.to_string())).await?.pop() {
            Some(stub) => self.whole(&stub).await,
            None => Ok(None),
        }
    }

    /// The metadata of every CRD.
    pub async fn definition_stubs(&self) -> Result<Vec<Rc<DefinitionStub>>, Error> {
        self.select::<Stub, _>(STUBS, None, None).await
    }

    pub async fn definitions(
        &self,
        is_wanted: impl Fn(&DefinitionStub) -> bool,
    ) -> Result<Vec<Rc<Definition>>, Error> {
        let stubs = self.definition_stubs().await?;
        let wanted = futures::stream::iter(stubs.iter().filter(|stub| is_wanted(stub)));
        let reads = wanted.map(|stub| self.whole(stub)).buffered(SIDE_BY_SIDE);
        reads.try_filter_map(async |found| Ok(found)).try_collect().await
    }

    /// What `digest` makes of a custom resource's OpenAPI schema, or `None` for a built-in one.
    pub async fn schema<T: PartialEq + 'static>(
        &self,
        served: &Served,
        digest: fn(&Value) -> T,
    ) -> Result<Rc<Option<T>>, Error> {
        if !served.resource.group.contains('.') {
            return Ok(Rc::default());
        }
        let (name, version) = (served.resource.to_string(), served.version.clone());
        self.fetched(&format!("{name} {version}"), Upkeep::LookedUp, move |api| {
            let (path, version) = (path_of(&name), version.clone());
            async move {
                Ok(api.any_server.get::<Value>(&path, Form::Whole).await?.map(|definition| {
                    let versions = items(&definition["spec"]["versions"]);
                    let found = versions.iter().find(|listed| listed["name"] == *version);
                    digest(found.map_or(&Value::Null, |it| &it["schema"]["openAPIV3Schema"]))
                }))
            }
        })
        .await
    }

    async fn whole(&self, stub: &DefinitionStub) -> Result<Option<Rc<Definition>>, Error> {
        let name = stub.metadata.name.clone();
        let key = format!("{name} {}", stub.resource_version);
        let fetched =
            self.fetched(&key, Upkeep::Immutable, move |api| {
                let path = path_of(&name);
                async move {
                    Ok(api.any_server.get::<Definition>(&path, Form::Whole).await?.map(Rc::new))
                }
            });
        Ok(Option::clone(&*fetched.await?))
    }
}
