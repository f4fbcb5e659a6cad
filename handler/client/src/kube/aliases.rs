//! Kinds by the names that kubectl takes: `deploy`, `deployments.apps` or `Deployment.v1.apps`.

use kube::core::discovery::v2::{APIGroupDiscovery, APIGroupDiscoveryList};

use super::error::Error;
use super::path::Path;
use super::reader::Reader;
use super::request::Form;
use super::source::Upkeep;
use model::input::quote;
use model::rules::kinds::api_version;

impl Reader {
    /// The API version and the kind.
    pub async fn kind_called(&self, written: &str) -> Result<(String, String), Error> {
        let groups = self.fetched("", Upkeep::LookedUp, |api| async move {
            let list = async |root| {
                api.any_server
                    .get::<APIGroupDiscoveryList>(&Path::root(root), Form::Discovery)
                    .await
            };
            let (core, others) = futures::try_join!(list("api"), list("apis"))?;
            Ok(Vec::from_iter(core.into_iter().chain(others).flat_map(|groups| groups.items)))
        });
        find(&groups.await?, &written.to_lowercase()).ok_or_else(|| {
            let seen = format!("the cluster has no kind {}", quote(written));
            Error::UnknownKind(seen)
        })
    }
}

/// Groups and versions come preferred first.
fn find(groups: &[APIGroupDiscovery], written: &str) -> Option<(String, String)> {
    let (name, place) = written.split_once('.').unwrap_or((written, ""));
    let versions = groups.iter().flat_map(|group| {
        let name = group.metadata.as_ref().and_then(|metadata| metadata.name.as_deref());
        group.versions.iter().filter_map(move |listed| {
            Some((name.unwrap_or_default(), listed.version.as_deref()?, &listed.resources))
        })
    });
    let candidates = versions.flat_map(|(group, version, resources)| {
        let is_exact =
            group == place || format!("{version}.{group}").trim_end_matches('.') == place;
        let is_there = is_exact || place.is_empty() || group.starts_with(&format!("{place}."));
        resources.iter().filter(move |_| is_there).filter_map(move |resource| {
            let kind = resource.response_kind.as_ref()?.kind.as_ref()?;
            let names = [&resource.resource, &resource.singular_resource];
            let is_full = kind.eq_ignore_ascii_case(name)
                || names.into_iter().flatten().any(|full| full == name);
            (is_full || resource.short_names.iter().any(|short| short == name))
                .then(|| ((!is_full, !is_exact), api_version(group, version), kind.clone()))
        })
    });
    candidates.min_by_key(|(rank, ..)| *rank).map(|(_, api_version, kind)| (api_version, kind))
}
