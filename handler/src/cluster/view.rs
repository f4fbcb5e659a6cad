//! The cluster as one round of looks sees it. Each thing is read once, however many checks ask.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIServiceSpec;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{Api, Form, Path};
use crate::model::Finding;
use crate::rules::admission::{Configuration, Hook};
use crate::rules::labels::{Metadata, Stub};
use crate::rules::rollout::Workload;

type Read<T> = Result<Rc<T>, Finding>;

pub struct View {
    pub api: Rc<Api>,
    reads: RefCell<HashMap<(TypeId, String), Rc<dyn Any>>>,
}

#[derive(Deserialize)]
pub struct ApiService {
    pub metadata: Metadata,
    pub spec: APIServiceSpec,
    #[serde(default)]
    pub status: Value,
}

impl View {
    pub fn new(api: Rc<Api>) -> Self {
        Self { api, reads: RefCell::default() }
    }

    /// Runs `read` unless something of this type has been read under `key` already.
    pub async fn once<T: 'static>(
        &self,
        key: impl Into<String>,
        read: impl Future<Output = Result<T, Finding>>,
    ) -> Read<T> {
        let slot = Rc::clone(
            (self.reads.borrow_mut().entry((TypeId::of::<T>(), key.into())))
                .or_insert_with(|| Rc::new(OnceCell::<Read<T>>::new())),
        );
        let read = Box::pin(async { read.await.map(Rc::new) });
        match slot.downcast_ref::<OnceCell<Read<T>>>() {
            Some(slot) => slot.get_or_init(|| read).await.clone(),
            None => read.await,
        }
    }

    pub async fn get<T: DeserializeOwned + 'static>(
        &self,
        path: &Path,
        form: Form,
    ) -> Read<Option<T>> {
        self.once(format!("{form:?} {path}"), self.api.get(path, form)).await
    }

    pub async fn list<T: DeserializeOwned + 'static>(
        &self,
        path: &Path,
        form: Form,
    ) -> Read<Vec<T>> {
        self.once(format!("{form:?} {path}"), self.api.list(path, form)).await
    }

    pub async fn metadata(&self, path: &Path) -> Result<Option<Metadata>, Finding> {
        let stub = self.get::<Stub>(path, Form::Metadata).await?;
        Ok(Option::as_ref(&stub).map(|stub| stub.metadata.clone()))
    }

    /// Every admission webhook in the cluster.
    pub async fn hooks(&self) -> Read<Vec<Rc<Hook>>> {
        let read = async |plural: &str, mutating: bool| {
            let path = Path::collection("admissionregistration.k8s.io/v1", None, plural);
            let found: Vec<Configuration> = self.api.list(&path, Form::Whole).await?;
            Ok::<_, Finding>(found.into_iter().flat_map(move |c| c.into_hooks(mutating)))
        };
        self.once("", async {
            let (mutating, validating) = futures::join!(
                read("mutatingwebhookconfigurations", true),
                read("validatingwebhookconfigurations", false),
            );
            Ok(mutating?.chain(validating?).map(Rc::new).collect())
        })
        .await
    }

    pub async fn workloads(&self, namespace: &str) -> Read<Vec<Workload>> {
        let read = async |kind: &'static str| {
            let plural = format!("{}s", kind.to_lowercase());
            let path = Path::collection("apps/v1", Some(namespace), &plural);
            let objects: Vec<Value> = self.api.list(&path, Form::Whole).await?;
            let workloads = objects.into_iter().map(move |object| Workload::new(kind, object));
            Ok::<_, Finding>(workloads)
        };
        self.once(namespace, async {
            let kinds = ["Deployment", "StatefulSet", "DaemonSet"].map(read);
            Ok(futures::future::try_join_all(kinds).await?.into_iter().flatten().collect())
        })
        .await
    }

    pub async fn namespace(&self, name: &str) -> Result<Option<Metadata>, Finding> {
        self.metadata(&Path::collection("v1", None, "namespaces").join(name)).await
    }

    pub async fn namespaces(&self) -> Read<Vec<Stub>> {
        self.list(&Path::collection("v1", None, "namespaces"), Form::MetadataList).await
    }

    pub async fn api_services(&self) -> Read<Vec<ApiService>> {
        let path = Path::collection("apiregistration.k8s.io/v1", None, "apiservices");
        self.list(&path, Form::Whole).await
    }
}
