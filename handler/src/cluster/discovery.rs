//! What the cluster serves. One group is asked at a time, so a broken aggregated API hurts no other.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};

use super::{ApiService, Form, Path, View};
use crate::model::{Cause, Finding};
use crate::rules::kinds::{GroupResource, Served, api_version, split_api_version};

impl View {
    /// Nothing, if the group or the version is not served.
    pub async fn resources(&self, api_version: &str) -> Result<Vec<Served>, Finding> {
        let path = Path::group_version(api_version);
        let document = self.get::<APIResourceList>(&path, Form::Whole).await?;
        let listed = Option::as_ref(&document).map_or(&[][..], |document| &document.resources);
        let (group, version) = split_api_version(api_version);
        let served = listed.iter().filter(|entry| !entry.name.contains('/')).map(|entry| Served {
            resource: GroupResource::new(group, &entry.name),
            version: version.to_owned(),
            kind: entry.kind.clone(),
            namespaced: entry.namespaced,
            has_status: listed
                .iter()
                .any(|sub| sub.name.strip_suffix("/status") == Some(&entry.name)),
            verbs: entry.verbs.clone(),
        });
        Ok(served.collect())
    }

    /// A group's versions, the preferred one first.
    pub async fn versions(&self, group: &str) -> Result<Vec<String>, Finding> {
        if group.is_empty() {
            return Ok(vec!["v1".to_owned()]);
        }
        let document = self.get::<APIGroup>(&Path::root("apis").join(group), Form::Whole).await?;
        let versions = document.iter().flat_map(|document| &document.versions);
        Ok(versions.map(|entry| entry.version.clone()).collect())
    }

    pub async fn kind(&self, api_version: &str, kind: &str) -> Result<Served, Finding> {
        let mut resources = self.resources(api_version).await?.into_iter();
        resources.find(|served| served.kind.eq_ignore_ascii_case(kind)).ok_or_else(|| {
            Finding::new(Cause::KindNotServed, format!("{api_version} does not serve kind {kind}"))
        })
    }

    /// The resource in each version that serves it, the preferred one first.
    pub async fn served(&self, resource: &GroupResource) -> Result<Vec<Served>, Finding> {
        let mut found = Vec::new();
        for version in self.versions(&resource.group).await? {
            let resources = self.resources(&api_version(&resource.group, &version)).await?;
            found.extend(resources.into_iter().filter(|served| served.resource == *resource));
        }
        Ok(found)
    }

    /// Whether another server answers for this version. It might not honour a dry run.
    pub async fn is_aggregated(&self, api_version: &str) -> Result<bool, Finding> {
        let (group, version) = split_api_version(api_version);
        if !group.contains('.') {
            return Ok(false);
        }
        let path = Path::collection("apiregistration.k8s.io/v1", None, "apiservices");
        let found =
            self.get::<ApiService>(&path.join(&format!("{version}.{group}")), Form::Whole).await?;
        Ok(found.iter().any(|registered| registered.spec.service.is_some()))
    }
}
