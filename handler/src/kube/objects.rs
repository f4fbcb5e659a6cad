//! The kinds that the gate reads, and the narrowest source that gives each.

use std::rc::Rc;

use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::api::storage::v1::StorageClass;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use kube::Resource;
use kube::core::{DynamicObject, PartialObjectMeta};
use serde_json::{Value, json};

use super::path::Path;
use super::reader::Reader;
use super::request::Form;
use super::source::{Source, Upkeep};
use super::watch::{Object, Objects, Query, Selection};
use crate::model::Finding;
use crate::rules::accounts::Account;
use crate::rules::admission::{Configuration, Hook};
use crate::rules::aggregation::ApiService;
use crate::rules::endpoints::{Service, Slice};
use crate::rules::kinds::Served;
use crate::rules::labels::Metadata;
use crate::rules::rollout::Workload;

/// With more parts of a scope wanted than this, one list or watch of the whole scope is shared.
pub(super) const MOST_PARTS: usize = 8;

/// How a kind is listed.
#[derive(Clone, Copy)]
pub(super) struct Listing {
    pub page_size: u32,
    pub indexed_by: Option<&'static str>,
    pub upkeep_of_all: Upkeep,
}

pub(super) const USUAL: Listing =
    Listing { page_size: 100, indexed_by: None, upkeep_of_all: Upkeep::Watched };

/// All that is kept of a StorageClass.
#[derive(PartialEq)]
struct Binding {
    waits_for_pod: bool,
}

impl From<StorageClass> for Binding {
    fn from(class: StorageClass) -> Self {
        Self { waits_for_pod: class.volume_binding_mode.as_deref() == Some("WaitForFirstConsumer") }
    }
}

impl Reader {
    /// Every admission webhook in the cluster.
    pub async fn hooks(&self) -> Result<Vec<Rc<Hook>>, Finding> {
        let (mutating, validating) = futures::try_join!(
            self.all::<MutatingWebhookConfiguration, Configuration>(None),
            self.all::<ValidatingWebhookConfiguration, Configuration>(None),
        )?;
        Ok(mutating.iter().chain(&validating).flat_map(|it| &it.hooks).cloned().collect())
    }

    pub async fn workloads(&self, namespace: &str) -> Result<Vec<Rc<Workload>>, Finding> {
        let (deployments, stateful_sets, daemon_sets) = futures::try_join!(
            self.all::<Deployment, _>(Some(namespace)),
            self.all::<StatefulSet, _>(Some(namespace)),
            self.all::<DaemonSet, _>(Some(namespace)),
        )?;
        Ok([deployments, stateful_sets, daemon_sets].concat())
    }

    pub async fn daemon_set(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Rc<Workload>>, Finding> {
        self.named::<DaemonSet, _>(Some(namespace), name).await
    }

    pub async fn services(&self, namespace: &str) -> Result<Vec<Rc<Service>>, Finding> {
        self.all::<core::Service, _>(Some(namespace)).await
    }

    pub async fn service(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Rc<Service>>, Finding> {
        self.named::<core::Service, _>(Some(namespace), name).await
    }

    pub async fn slices(&self, namespace: &str, service: &str) -> Result<Vec<Rc<Slice>>, Finding> {
        let by_service = Listing { indexed_by: Some("kubernetes.io/service-name"), ..USUAL };
        self.select::<EndpointSlice, _>(by_service, Some(namespace), Some(service)).await
    }

    pub async fn account(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Rc<Account>>, Finding> {
        self.named::<PartialObjectMeta<core::ServiceAccount>, _>(Some(namespace), name).await
    }

    pub async fn namespace(&self, name: &str) -> Result<Option<Rc<Metadata>>, Finding> {
        self.named::<PartialObjectMeta<core::Namespace>, _>(None, name).await
    }

    pub async fn namespaces(&self) -> Result<Vec<Rc<Metadata>>, Finding> {
        self.all::<PartialObjectMeta<core::Namespace>, _>(None).await
    }

    pub async fn api_service(&self, name: &str) -> Result<Option<Rc<ApiService>>, Finding> {
        self.named::<APIService, _>(None, name).await
    }

    pub async fn api_services(&self) -> Result<Vec<Rc<ApiService>>, Finding> {
        self.all::<APIService, _>(None).await
    }

    /// Whether a claim of this storage class stays pending until a Pod uses it.
    pub async fn binds_on_first_use(&self, class: &str) -> Result<bool, Finding> {
        let binding = self.named::<StorageClass, Binding>(None, class).await?;
        Ok(binding.is_some_and(|binding| binding.waits_for_pod))
    }

    /// An object of any kind, which is not waited for.
    pub async fn metadata(&self, path: &Path) -> Result<Option<Metadata>, Finding> {
        let owned = path.clone();
        let found = self.fetched(path.without_query(), Upkeep::LookedUp, move |api| {
            let path = owned.clone();
            async move {
                let found: Option<PartialObjectMeta> =
                    api.any_server.get(&path, Form::Metadata).await?;
                Ok(found.map(Metadata::from))
            }
        });
        Ok(Option::clone(&*found.await?))
    }

    /// What `judge` makes of each object of a kind that is known only at run time. `key` must
    /// stand for all the other arguments.
    pub async fn judged<T: PartialEq + 'static>(
        &self,
        key: &str,
        (served, namespace, selection): (&Served, Option<&str>, &Selection),
        form: Form,
        judge: impl Fn(Value) -> T + 'static,
    ) -> Result<Vec<Rc<T>>, Finding> {
        fn source<K: Object + serde::Serialize, T: PartialEq + 'static>(
            (served, namespace, selection): (&Served, Option<&str>, &Selection),
            judge: impl Fn(Value) -> T + 'static,
        ) -> Source {
            let (api_version, kind) = (json!(served.api_version()), json!(served.kind));
            let summarize = Box::new(move |object: K| {
                let mut object = json!(object);
                // The items of a built-in kind's list leave these out.
                (object["apiVersion"], object["kind"]) = (api_version.clone(), kind.clone());
                judge(object)
            });
            let page_size = served.allows("watch").then_some(USUAL.page_size);
            let (collection, selection) = (Path::of(served, namespace), selection.clone());
            // Access to a Secret is a get of that one, so it is polled.
            let page_size = page_size.filter(|_| !served.resource.is_secrets());
            watched(
                Upkeep::Watched,
                Query { collection, selection, page_size, indexed_by: None, summarize },
            )
        }
        let objects = (served, namespace, selection);
        let source = self.cache.source::<Objects<T>>(key, || match form {
            Form::Whole => source::<DynamicObject, T>(objects, judge),
            _ => source::<PartialObjectMeta, T>(objects, judge),
        });
        Ok(self.read::<Objects<T>>(source).await?.under(""))
    }

    async fn all<K, T>(&self, namespace: Option<&str>) -> Result<Vec<Rc<T>>, Finding>
    where
        K: Object + Resource<DynamicType = ()>,
        T: From<K> + PartialEq + 'static,
    {
        self.select::<K, T>(USUAL, namespace, None).await
    }

    async fn named<K, T>(
        &self,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<Rc<T>>, Finding>
    where
        K: Object + Resource<DynamicType = ()>,
        T: From<K> + PartialEq + 'static,
    {
        Ok(self.select::<K, T>(USUAL, namespace, Some(name)).await?.pop())
    }

    /// Reads from a wider source if there is one already, or if many parts of it are wanted.
    pub(super) async fn select<K, T>(
        &self,
        listing: Listing,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Result<Vec<Rc<T>>, Finding>
    where
        K: Object + Resource<DynamicType = ()>,
        T: From<K> + PartialEq + 'static,
    {
        let key = |namespace: Option<&str>, name: Option<&str>| {
            let name = name.map(|name| format!("{name}/")).unwrap_or_default();
            match (namespace, name.is_empty()) {
                (None, true) => String::new(),
                (namespace, _) => format!("{}/{name}", namespace.unwrap_or_default()),
            }
        };
        let source = |namespace: Option<&str>, name: Option<&str>| {
            self.cache.source::<(K, T)>(&key(namespace, name), || {
                let selection = match (name, listing.indexed_by) {
                    (None, _) => Selection::All,
                    (Some(name), None) => Selection::Name(name.to_owned()),
                    (Some(name), Some(label)) => Selection::Labels(format!("{label}={name}")),
                };
                let query = Query {
                    collection: Path::collection(&K::api_version(&()), namespace, &K::plural(&())),
                    selection,
                    page_size: Some(listing.page_size),
                    indexed_by: listing.indexed_by,
                    summarize: Box::new(T::from),
                };
                watched(if name.is_none() { listing.upkeep_of_all } else { Upkeep::Watched }, query)
            })
        };
        let wanted = key(namespace, name);
        let wider = [namespace.map(|part| (None, part)), name.map(|part| (namespace, part))];
        for (scope, part) in wider.into_iter().flatten() {
            let scope_key = key(scope, None);
            if (self.cache.has::<(K, T)>(&scope_key)
                || self.cache.count_part::<(K, T)>(&scope_key, part) > MOST_PARTS)
                && let Some(objects) = self.read_if_allowed::<Objects<T>>(source(scope, None)).await
            {
                return Ok(objects?.under(&wanted));
            }
        }
        Ok(self.read::<Objects<T>>(source(namespace, name)).await?.under(&wanted))
    }
}

pub(super) fn watched<K: Object, T: PartialEq + 'static>(
    upkeep: Upkeep,
    query: Query<K, T>,
) -> Source {
    let query = Rc::new(query);
    Source::new(upkeep, move |api| Rc::clone(&query).snapshots(api))
}
