//! One cluster's API: credentials, fresh connections for probes, and kept ones for reads.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use bytes::Bytes;
use http::header::{AUTHORIZATION, HOST};
use http::{HeaderValue, Request, Response};
use http_body_util::Full;
use kube::client::ConfigExt;
use kube::client::middleware::{AuthLayer, BaseUriLayer, ExtraHeadersLayer};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tower::{BoxError, ServiceBuilder, ServiceExt};

use super::pace::Pace;
use super::transport::{Sender, Transport};
use super::{Connection, Path};
use crate::model::{Cause, Finding, explain};
use crate::rules::crd::Definition;

const PAGE_SIZE: usize = 250;
const MAX_IDLE_CONNECTIONS: usize = 8;

/// How much of an object to ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Whole,
    Metadata,
    MetadataList,
    /// kubectl's columns, which for a Secret are its type and how many keys it has.
    Table,
}

impl Form {
    /// No fallback is offered, so a server that cannot leave a Secret's data out sends nothing.
    pub(super) fn media_type(self) -> &'static str {
        match self {
            Self::Whole => "application/json",
            Self::Metadata => "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
            Self::MetadataList => {
                "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
            }
            Self::Table => "application/json;as=Table;g=meta.k8s.io;v=v1",
        }
    }
}

pub struct Api {
    transport: Transport,
    base_uri: BaseUriLayer,
    extra_headers: ExtraHeadersLayer,
    kubeconfig_auth: Option<AuthLayer>,
    bearer: RefCell<Option<HeaderValue>>,
    idle: RefCell<Vec<Sender>>,
    turn: Cell<usize>,
    pub pace: Pace,
    pub(super) definitions: RefCell<BTreeMap<String, Rc<Definition>>>,
}

#[derive(Deserialize)]
#[serde(bound = "T: DeserializeOwned")]
struct Page<T> {
    #[serde(default)]
    metadata: Continuation,
    items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
struct Continuation {
    #[serde(default, rename = "continue")]
    token: String,
}

impl Api {
    pub async fn new(config: kube::Config) -> Result<Self, BoxError> {
        let (base_uri, extra_headers) = (config.base_uri_layer(), config.extra_headers_layer()?);
        // This runs the kubeconfig's exec plugin, which must not stop the gate's clock.
        let load = move || Ok::<_, BoxError>((Transport::new(&config)?, config.auth_layer()?));
        let (transport, kubeconfig_auth) = tokio::task::spawn_blocking(load).await??;
        Ok(Self {
            transport,
            base_uri,
            extra_headers,
            kubeconfig_auth,
            bearer: RefCell::default(),
            idle: RefCell::default(),
            turn: Cell::default(),
            pace: Pace::default(),
            definitions: RefCell::default(),
        })
    }

    pub fn use_token(&self, token: &str) {
        self.bearer.replace(HeaderValue::try_from(format!("Bearer {token}")).ok());
    }

    /// A new connection, which may reach any API server. The address is chosen at the call, so
    /// connections that are asked for together are spread evenly.
    pub fn connect(&self) -> impl Future<Output = Result<Connection<'_>, Finding>> {
        let turn = self.turn.replace(self.turn.get().wrapping_add(1));
        async move { Ok(Connection { api: self, sender: self.transport.open(turn).await? }) }
    }

    /// `None` if there is no such object, or no such kind.
    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &Path,
        form: Form,
    ) -> Result<Option<T>, Finding> {
        let kept = std::iter::from_fn(|| self.idle.borrow_mut().pop()).find(|s| !s.is_closed());
        let mut connection = match kept {
            Some(sender) => Connection { api: self, sender },
            None => self.connect().await?,
        };
        // After a failure the connection is dropped, and the next read may find a better server.
        let object = connection.get(path, form).await?;
        let mut idle = self.idle.borrow_mut();
        if idle.len() < MAX_IDLE_CONNECTIONS {
            idle.push(connection.sender);
        }
        Ok(object)
    }

    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &Path,
        form: Form,
    ) -> Result<Vec<T>, Finding> {
        self.list_by(PAGE_SIZE, usize::MAX, path, form).await
    }

    /// Reads pages of `page_size` until there are no more, or `enough` objects.
    pub async fn list_by<T: DeserializeOwned>(
        &self,
        page_size: usize,
        enough: usize,
        path: &Path,
        form: Form,
    ) -> Result<Vec<T>, Finding> {
        let (mut objects, mut token) = (Vec::new(), String::new());
        loop {
            let next = path.clone().with("limit", &page_size.to_string()).with("continue", &token);
            let page: Page<T> = self.get(&next, form).await?.ok_or_else(|| {
                Finding::new(
                    Cause::KindNotServed,
                    format!("{} is not served", path.without_query()),
                )
            })?;
            objects.extend(page.items.unwrap_or_default());
            token = page.metadata.token;
            if token.is_empty() || objects.len() >= enough {
                return Ok(objects);
            }
        }
    }

    /// Gives the request its host, base path, credentials and impersonation headers.
    pub(super) async fn address(
        &self,
        request: Request<Full<Bytes>>,
    ) -> Result<Request<Full<Bytes>>, Finding> {
        let layers = ServiceBuilder::new()
            .layer(&self.base_uri)
            .layer(&self.extra_headers)
            .option_layer(self.kubeconfig_auth.as_ref())
            // The layers are made to wrap a client; this one hands the request back.
            .service_fn(|request| std::future::ready(Ok::<_, BoxError>(Response::new(request))));
        let mut request =
            layers.oneshot(request).await.map(Response::into_body).map_err(|error| {
                let seen = format!("the kubeconfig's credentials failed: {}", explain(&*error));
                Finding::new(Cause::Kubeconfig, seen)
            })?;
        let url = std::mem::take(request.uri_mut()).into_parts();
        *request.uri_mut() = url.path_and_query.map(Into::into).unwrap_or_default();
        let host = url.authority.and_then(|host| HeaderValue::from_str(host.as_str()).ok());
        request.headers_mut().extend(host.map(|host| (HOST, host)));
        request.headers_mut().extend(self.bearer.borrow().clone().map(|b| (AUTHORIZATION, b)));
        Ok(request)
    }
}
