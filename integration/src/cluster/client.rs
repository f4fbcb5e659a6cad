//! A plain JSON client for one API server. It sends each request once, as a deployment tool's first try would.

use std::collections::HashMap;
use std::fmt;

use anyhow::{Context, Result};
use base64::prelude::*;
use http::Method;
use http_body_util::BodyExt;
use kube::config::KubeConfigOptions;
use serde_json::{Value, json};

use crate::support::background::runtime;
use crate::support::pki::{Ca, Certificate};
use crate::support::shared::Shared;
use crate::support::wait::{eventually, in_time};

/// The API server's refusal. Get it from an error with `downcast_ref`.
#[derive(Debug)]
pub struct ApiError {
    pub code: u16,
    pub message: String,
}

impl fmt::Display for ApiError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} (HTTP {})", self.message, self.code)
    }
}

impl std::error::Error for ApiError {}

/// A kubeconfig for one server and one `user`, such as `{"token": …}`.
pub fn kubeconfig(url: &str, ca: &Ca, user: Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "sandbox",
        "clusters": [{"name": "sandbox", "cluster": {"server": url, "certificate-authority-data": ca.bundle()}}],
        "users": [{"name": "sandbox", "user": user}],
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
    })
}

impl Certificate {
    /// The `user` of a kubeconfig.
    pub fn kubeconfig_user(&self) -> Value {
        json!({
            "client-certificate-data": BASE64_STANDARD.encode(self.pem()),
            "client-key-data": BASE64_STANDARD.encode(self.key_pem()),
        })
    }
}

#[derive(Clone)]
pub struct Kube {
    client: kube::Client,
    /// For objects that name none.
    namespace: String,
    /// Discovery's entry for each `apiVersion` and `kind` met so far.
    kinds: Shared<HashMap<(String, String), Value>>,
    /// The paths of the objects that this client made.
    created: Shared<Vec<String>>,
}

impl Kube {
    pub async fn connect(kubeconfig: Value) -> Result<Self> {
        let (kubeconfig, options) =
            (serde_json::from_value(kubeconfig)?, KubeConfigOptions::default());
        let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &options).await?;
        (config.default_retry, config.proxy_url) = (false, None);
        let _runtime = runtime().enter();
        let client = config.try_into()?;
        Ok(Self {
            client,
            namespace: "default".into(),
            kinds: Shared::default(),
            created: Shared::default(),
        })
    }

    pub(crate) fn scoped(&self, namespace: &str, created: &Shared<Vec<String>>) -> Self {
        Self { namespace: namespace.into(), created: created.clone(), ..self.clone() }
    }

    pub(super) fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// Gives the status and the body, whatever they are.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: Vec<u8>,
    ) -> Result<(u16, String)> {
        let request =
            http::Request::builder().method(method).uri(path).header("content-type", content_type);
        let (client, request) = (self.client.clone(), request.body(body.into())?);
        // Pooled connections must outlive the test that happened to open them.
        let exchange = runtime().spawn(async move {
            let (head, body) = client.send(request).await?.into_parts();
            Ok((
                head.status.as_u16(),
                String::from_utf8_lossy(&body.collect().await?.to_bytes()).into_owned(),
            ))
        });
        in_time(path, exchange).await??
    }

    async fn call(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> Result<Value> {
        let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        let (code, text) = self.send(method, path, content_type, body).await?;
        let answer = serde_json::from_str(&text).unwrap_or_else(|_| Value::from(text.as_str()));
        if code >= 400 {
            return Err(ApiError {
                code,
                message: answer["message"].as_str().unwrap_or(&text).to_owned(),
            }
            .into());
        }
        if let (201, false, Some(name)) =
            (code, path.contains("dryRun"), answer["metadata"]["name"].as_str())
        {
            let path = path.split_once('?').map_or(path, |(path, _)| path);
            self.created
                .lock()
                .push(format!("{}/{name}", path.strip_suffix(&format!("/{name}")).unwrap_or(path)));
        }
        Ok(answer)
    }

    /// A body that is not JSON comes back as a string.
    pub async fn get(&self, path: &str) -> Result<Value> {
        self.call(Method::GET, path, "application/json", None).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.call(Method::POST, path, "application/json", Some(body)).await
    }

    /// A JSON merge patch.
    pub async fn patch(&self, path: &str, patch: &Value) -> Result<Value> {
        self.call(Method::PATCH, path, "application/merge-patch+json", Some(patch)).await
    }

    /// Succeeds also if nothing is there.
    pub async fn delete_path(&self, path: &str) -> Result<()> {
        match self.call(Method::DELETE, path, "application/json", None).await {
            Err(error)
                if error.downcast_ref::<ApiError>().is_none_or(|error| error.code != 404) =>
            {
                Err(error)
            }
            _ => Ok(()),
        }
    }

    pub async fn create(&self, object: &Value) -> Result<Value> {
        self.post(&self.collection_of(object).await?, object).await
    }

    /// A create that stores nothing.
    pub async fn dry_run(&self, object: &Value) -> Result<Value> {
        self.post(&format!("{}?dryRun=All", self.collection_of(object).await?), object).await
    }

    /// A forced server-side apply.
    pub async fn apply(&self, object: &Value) -> Result<Value> {
        let path = format!("{}?fieldManager=sandbox&force=true", self.path_of(object).await?);
        self.call(Method::PATCH, &path, "application/apply-patch+yaml", Some(object)).await
    }

    /// Applies each document of a YAML text, in order.
    pub async fn apply_yaml(&self, text: &str) -> Result<()> {
        for object in
            serde_saphyr::from_multiple::<Value>(text)?.iter().filter(|object| !object.is_null())
        {
            self.apply(object).await?;
        }
        Ok(())
    }

    /// The stored form of `object`.
    pub async fn read(&self, object: &Value) -> Result<Value> {
        self.get(&self.path_of(object).await?).await
    }

    pub async fn delete(&self, object: &Value) -> Result<()> {
        self.delete_path(&self.path_of(object).await?).await
    }

    /// Merges `status` in, as the object's controller or kubelet would.
    pub async fn set_status(&self, object: &Value, status: Value) -> Result<Value> {
        self.patch(&format!("{}/status", self.path_of(object).await?), &json!({"status": status}))
            .await
    }

    /// Waits until this server lists objects of `object`'s kind.
    pub async fn wait_for_kind(&self, object: &Value) -> Result<()> {
        let list = || async { self.get(&self.collection_of(object).await?).await.map(drop) };
        eventually(&format!("kind {} to be served", object["kind"]), list).await
    }

    pub async fn path_of(&self, object: &Value) -> Result<String> {
        let name = object["metadata"]["name"].as_str().context("the object has no name")?;
        Ok(format!("{}/{name}", self.collection_of(object).await?))
    }

    pub async fn collection_of(&self, object: &Value) -> Result<String> {
        let version = object["apiVersion"].as_str().context("the object has no apiVersion")?;
        let kind = object["kind"].as_str().context("the object has no kind")?;
        let root = if version.contains('/') {
            format!("/apis/{version}")
        } else {
            format!("/api/{version}")
        };
        let resource = self.discover(&root, kind).await?;
        let plural = resource["name"].as_str().unwrap_or_default();
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or(&self.namespace);
        Ok(match resource["namespaced"].as_bool() {
            Some(true) => format!("{root}/namespaces/{namespace}/{plural}"),
            _ => format!("{root}/{plural}"),
        })
    }

    async fn discover(&self, root: &str, kind: &str) -> Result<Value> {
        let key = (root.to_owned(), kind.to_owned());
        if let Some(known) = self.kinds.lock().get(&key) {
            return Ok(known.clone());
        }
        let unknown = || format!("no matches for kind {kind:?} in {root}");
        let served = self.get(root).await.with_context(unknown)?;
        let is_it = |resource: &&Value| {
            resource["kind"] == kind && !resource["name"].to_string().contains('/')
        };
        let resource = served["resources"]
            .as_array()
            .into_iter()
            .flatten()
            .find(is_it)
            .with_context(unknown)?;
        self.kinds.lock().insert(key, resource.clone());
        Ok(resource.clone())
    }
}
