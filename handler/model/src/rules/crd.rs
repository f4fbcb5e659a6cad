//! A CustomResourceDefinition without its schemas, which are nearly all of its size.

use std::hash::{Hash, Hasher};

use k8s_openapi::api::admissionregistration::v1::WebhookClientConfig;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, CustomResourceDefinitionStatus,
};
use kube_core::PartialObjectMeta;
use serde::Deserialize;

use super::admission::Backend;
use super::kinds::GroupResource;
use super::labels::Metadata;
use crate::{Cause, Finding};

/// What a CRD's metadata tells, which is enough to pass over those of other operators.
#[derive(Debug, PartialEq)]
pub struct DefinitionStub {
    pub metadata: Metadata,
    pub resource_version: String,
    pub may_have_converter: bool,
}

impl From<PartialObjectMeta<CustomResourceDefinition>> for DefinitionStub {
    fn from(
        PartialObjectMeta { metadata, .. }: PartialObjectMeta<CustomResourceDefinition>,
    ) -> Self {
        // Whoever wrote the spec's fields is on record, unless that record was cleared.
        let owned = metadata.managed_fields.iter().flatten().filter_map(|it| it.fields_v1.as_ref());
        let specs: Vec<_> = owned.map(|fields| &fields.0["f:spec"]).collect();
        let is_on_record = specs.iter().any(|spec| !spec["f:versions"].is_null());
        let has_converter = specs.iter().any(|spec| !spec["f:conversion"]["f:webhook"].is_null());
        Self {
            may_have_converter: has_converter || !is_on_record,
            resource_version: metadata.resource_version.clone().unwrap_or_default(),
            metadata: metadata.into(),
        }
    }
}

impl DefinitionStub {
    pub fn resource(&self) -> GroupResource {
        GroupResource::named(&self.metadata.name)
    }
}

/// k8s-openapi's own type would decode the schemas, at a kilobyte for each field in them.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Definition {
    pub metadata: Metadata,
    spec: Spec,
    #[serde(default)]
    status: CustomResourceDefinitionStatus,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Spec {
    names: Names,
    versions: Vec<Version>,
    conversion: Option<Conversion>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Names {
    kind: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Version {
    name: String,
    served: bool,
    storage: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Conversion {
    webhook: Option<ConversionWebhook>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ConversionWebhook {
    client_config: WebhookClientConfig,
}

/// Changes whenever the CRD does, so that old proof does not outlive it.
impl Hash for Definition {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.metadata.revision, self.established().is_ok()).hash(state);
    }
}

impl Definition {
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
        let mut conditions = self.status.conditions.iter().flatten();
        let is_established = conditions.any(|it| it.type_ == "Established" && it.status == "True");
        let trouble = match (self.metadata.is_being_deleted, is_established) {
            (true, _) => "is being deleted",
            (false, false) => "is not established",
            (false, true) => return Ok(()),
        };
        Err(Finding::new(Cause::CrdNotEstablished, format!("CRD {} {trouble}", self.metadata.name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use simulation::yaml;

    #[test]
    fn a_crd_is_passed_over_only_if_its_record_shows_no_conversion_webhook() {
        let spec = "{fieldsV1: {'f:spec': {'f:versions': {}, 'f:conversion': {'f:strategy': {}}}}}";
        let injector = "{fieldsV1: {'f:spec': {'f:conversion': {'f:webhook': {}}}}}";
        for (owners, expected) in [
            (spec.to_owned(), false),
            (format!("{spec}, {injector}"), true),
            ("{fieldsV1: {'f:status': {}}}".to_owned(), true),
            (String::new(), true),
        ] {
            let stub: PartialObjectMeta<_> =
                yaml(&format!("metadata: {{managedFields: [{owners}]}}"));
            assert_eq!(DefinitionStub::from(stub).may_have_converter, expected, "{owners}");
        }
    }
}
