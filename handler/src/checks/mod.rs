//! One file for each kind of check: its fields, its requirements, and the access it needs.
//!
//! A field's doc comment is its entry in the JSON Schema and in docs/reference.md.

mod addon;
mod check;
mod cluster;
mod crd;
mod healthy;
mod irsa;
mod manifest;
mod operator;
mod pod_identity;
mod probes;
mod resource;
mod service_account;
mod webhook;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::check::Check;
pub use self::cluster::{Cluster, Extensions};

pub const KINDS: &[Kind] = &[
    Kind::of::<webhook::Webhook>("Webhook"),
    Kind::of::<pod_identity::PodIdentity>("PodIdentity"),
    Kind::of::<operator::Operator>("Operator"),
    Kind::of::<manifest::Manifest>("Manifest"),
    Kind::of::<irsa::Irsa>("Irsa"),
    Kind::of::<service_account::ServiceAccount>("ServiceAccount"),
    Kind::of::<crd::Crd>("Crd"),
    Kind::of::<resource::Resource>("Resource"),
    Kind::of::<healthy::Healthy>("Healthy"),
    Kind::of::<addon::Addon>("Addon"),
    Kind::of::<Cluster>("Cluster"),
];

/// A value of `Type`, with the means to describe and to read its fields.
pub struct Kind {
    pub name: &'static str,
    pub schema: fn(SchemaGenerator) -> Schema,
    pub read: fn(&Value) -> Result<Box<dyn Check>, FieldError>,
    #[cfg(test)]
    pub needs: fn() -> Vec<crate::rules::grants::Need>,
}

pub type FieldError = serde_path_to_error::Error<serde_json::Error>;

impl Kind {
    const fn of<T: Check + DeserializeOwned + JsonSchema + 'static>(name: &'static str) -> Self {
        Self {
            name,
            schema: SchemaGenerator::into_root_schema_for::<T>,
            read: |fields| Ok(Box::new(serde_path_to_error::deserialize::<_, T>(fields)?)),
            #[cfg(test)]
            needs: T::needs,
        }
    }
}
