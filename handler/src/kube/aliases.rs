//! Kinds by the names that kubectl takes: `deploy`, `deployments.apps` or `Deployment.v1.apps`.

use kube::core::ObjectMeta;
use serde::Deserialize;

use super::path::Path;
use super::reader::Reader;
use super::request::Form;
use super::source::Upkeep;
use crate::input::quote;
use crate::model::{Cause, Finding};
use crate::rules::kinds::api_version;

/// The parts of aggregated discovery that name things. Groups and versions come preferred first.
#[derive(Deserialize, PartialEq)]
struct Groups {
    #[serde(default)]
    items: Vec<Group>,
}

#[derive(Deserialize, PartialEq)]
struct Group {
    metadata: ObjectMeta,
    #[serde(default)]
    versions: Vec<Version>,
}

#[derive(Deserialize, PartialEq)]
struct Version {
    version: String,
    #[serde(default)]
    resources: Vec<Resource>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase", default)]
struct Resource {
    resource: String,
    singular_resource: String,
    short_names: Vec<String>,
    response_kind: Option<Kind>,
}

#[derive(Deserialize, PartialEq)]
struct Kind {
    kind: String,
}

impl Reader {
    /// The API version and the kind.
    pub async fn kind_called(&self, written: &str) -> Result<(String, String), Finding> {
        let groups = self.fetched("", Upkeep::LookedUp, |api| async move {
            let list =
                async |root| api.any_server.get::<Groups>(&Path::root(root), Form::Discovery).await;
            let (core, others) = futures::try_join!(list("api"), list("apis"))?;
            Ok(Vec::from_iter(core.into_iter().chain(others).flat_map(|groups| groups.items)))
        });
        find(&groups.await?, &written.to_lowercase()).ok_or_else(|| {
            let seen = format!("the cluster has no kind {}", quote(written));
            Finding::new(Cause::KindNotServed, seen)
                .with_fix("Check its name with `kubectl api-resources`, or wait for its CRD first")
        })
    }
}

fn find(groups: &[Group], written: &str) -> Option<(String, String)> {
    let (name, place) = written.split_once('.').unwrap_or((written, ""));
    let versions = groups.iter().flat_map(|it| {
        it.versions.iter().map(|v| (it.metadata.name.as_deref().unwrap_or_default(), v))
    });
    let candidates = versions.flat_map(|(group, Version { version, resources })| {
        let is_exact =
            group == place || format!("{version}.{group}").trim_end_matches('.') == place;
        let is_there = is_exact || place.is_empty() || group.starts_with(&format!("{place}."));
        resources.iter().filter(move |_| is_there).filter_map(move |it| {
            let kind = &it.response_kind.as_ref()?.kind;
            let is_full = [&it.resource, &it.singular_resource, &kind.to_lowercase()]
                .iter()
                .any(|it| *it == name);
            (is_full || it.short_names.iter().any(|it| it == name))
                .then(|| ((!is_full, !is_exact), api_version(group, version), kind.clone()))
        })
    });
    candidates.min_by_key(|(rank, ..)| *rank).map(|(_, api_version, kind)| (api_version, kind))
}
