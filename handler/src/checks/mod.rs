//! One file for each kind of check: its fields, one look at the cluster, and the access it needs.
//!
//! A field's doc comment is its entry in the JSON Schema and in docs/reference.md.

mod crd;
mod irsa;
mod manifest;
mod operator;
mod pod_identity;
mod probe_resources;
mod resource;
mod service_account;
mod webhook;

use std::time::Duration;

use futures::future::LocalBoxFuture;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::cluster::View;
use crate::link::Scene;
use crate::model::{Finding, Look};
use crate::probe::Memory;
use crate::rules::grants::{Grants, Need};

pub const KINDS: &[Kind] = &[
    Kind::of::<webhook::Webhook>("Webhook"),
    Kind::of::<pod_identity::PodIdentity>("PodIdentity"),
    Kind::of::<operator::Operator>("Operator"),
    Kind::of::<manifest::Manifest>("Manifest"),
    Kind::of::<irsa::Irsa>("Irsa"),
    Kind::of::<service_account::ServiceAccount>("ServiceAccount"),
    Kind::of::<crd::Crd>("Crd"),
    Kind::of::<resource::Resource>("Resource"),
];

const HOLD: Duration = Duration::from_secs(2);
/// Injection has been seen to come and go while an association propagates.
const IDENTITY_HOLD: Duration = Duration::from_secs(5);

pub trait Check {
    /// Names the check in logs and replies, as in `Webhook cert-manager/cert-manager-webhook`.
    fn label(&self) -> String;

    fn look<'a>(&'a self, scene: &'a Scene, memory: &'a Memory) -> LocalBoxFuture<'a, Look>;

    /// All the access that a check of this kind may need. Run `make docs` after a change.
    fn needs() -> Vec<Need>
    where
        Self: Sized;

    /// Fills in the blanks of `needs` from the fields alone.
    fn access(&self, grants: &mut Grants);

    /// Further access that only the cluster can tell of.
    fn discover_access<'a>(
        &'a self,
        _: &'a View,
        _: &'a mut Grants,
    ) -> LocalBoxFuture<'a, Result<(), Finding>> {
        Box::pin(async { Ok(()) })
    }

    /// What is wrong with the fields taken together.
    fn problems(&self) -> Vec<String> {
        Vec::new()
    }

    /// The default for `StableFor`.
    fn hold(&self) -> Duration {
        HOLD
    }

    fn needs_eks(&self) -> bool {
        false
    }
}

/// A value of `Type`, with the means to describe and to read its fields.
pub struct Kind {
    pub name: &'static str,
    pub schema: fn(SchemaGenerator) -> Schema,
    pub read: fn(&Value) -> Result<Box<dyn Check>, FieldError>,
    #[cfg(test)]
    pub needs: fn() -> Vec<Need>,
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
