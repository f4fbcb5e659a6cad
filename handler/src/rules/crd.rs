//! A CustomResourceDefinition without its schemas, which are nearly all of its size.

use k8s_openapi::api::admissionregistration::v1::WebhookClientConfig;
use serde::Deserialize;
use serde_json::Value;

use super::admission::Backend;
use super::items;
use super::kinds::GroupResource;
use super::labels::Metadata;
use crate::model::{Cause, Finding};

#[derive(Clone, Debug, Deserialize)]
pub struct Definition {
    pub metadata: Metadata,
    spec: Spec,
    #[serde(default)]
    status: Value,
}

#[derive(Clone, Debug, Deserialize)]
struct Spec {
    names: Names,
    versions: Vec<Version>,
    conversion: Option<Conversion>,
}

#[derive(Clone, Debug, Deserialize)]
struct Names {
    kind: String,
}

#[derive(Clone, Debug, Deserialize)]
struct Version {
    name: String,
    served: bool,
    storage: bool,
}

#[derive(Clone, Debug, Deserialize)]
struct Conversion {
    webhook: Option<ConversionWebhook>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ConversionWebhook {
    client_config: WebhookClientConfig,
}

impl Definition {
    /// Changes whenever the CRD does, so that old proof does not outlive it.
    pub fn revision(&self) -> String {
        format!("{}@{}", self.metadata.name, self.metadata.resource_version)
    }

    pub fn resource(&self) -> GroupResource {
        GroupResource::named(&self.metadata.name)
    }

    pub fn kind(&self) -> &str {
        &self.spec.names.kind
    }

    pub fn served_versions(&self) -> impl Iterator<Item = &str> {
        self.spec.versions.iter().filter(|v| v.served).map(|v| v.name.as_str())
    }

    /// The served versions that must be converted before they can be stored.
    pub fn converted_versions(&self) -> impl Iterator<Item = &str> {
        self.spec.versions.iter().filter(|v| v.served && !v.storage).map(|v| v.name.as_str())
    }

    /// The conversion webhook's backend and path.
    pub fn converter(&self) -> Option<(Backend, String)> {
        let webhook = self.spec.conversion.as_ref()?.webhook.as_ref()?;
        Some(Backend::of(webhook.client_config.clone()))
    }

    pub fn established(&self) -> Result<(), Finding> {
        let is_established = items(&self.status["conditions"])
            .iter()
            .any(|condition| condition["type"] == "Established" && condition["status"] == "True");
        let trouble = match (&self.metadata.deletion_timestamp, is_established) {
            (Some(_), _) => "is being deleted",
            (None, false) => "is not established",
            (None, true) => return Ok(()),
        };
        Err(Finding::new(Cause::CrdNotEstablished, format!("CRD {} {trouble}", self.metadata.name)))
    }
}
