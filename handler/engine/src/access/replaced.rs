//! What applying a ClusterRole would take from the one of its name that is there.

use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};

use super::rbac::cluster_rules;
use client::kube::{Form, Path, Reader};
use model::rules::grants::Grants;

/// Each as its verbs and its resources. Nothing, if the role cannot be read.
pub async fn dropped_rules(reader: &Reader, name: &str, grants: &Grants) -> Vec<String> {
    let path = Path::collection("rbac.authorization.k8s.io/v1", None, "clusterroles").join(name);
    let live = reader.api.any_server.get::<ClusterRole>(&path, Form::Whole).await.ok().flatten();
    let (wanted, mut dropped) = (cluster_rules(grants), Vec::new());
    for old in live.and_then(|role| role.rules).into_iter().flatten() {
        let is_kept =
            |verb: &String| wanted.iter().any(|new| new.verbs.contains(verb) && covers(new, &old));
        let verbs = Vec::from_iter(old.verbs.iter().filter(|verb| !is_kept(verb)).cloned());
        let targets = [&old.resources, &old.resource_names, &old.non_resource_urls];
        let targets = Vec::from_iter(targets.into_iter().flatten().flatten().cloned());
        dropped.extend((!verbs.is_empty()).then(|| [verbs, targets].concat().join(" ")));
    }
    dropped
}

fn covers(new: &PolicyRule, old: &PolicyRule) -> bool {
    let includes = |new: &Option<Vec<String>>, old: &Option<Vec<String>>| {
        old.iter().flatten().all(|item| new.as_ref().is_some_and(|new| new.contains(item)))
    };
    let has_names = new.resource_names.is_none()
        || (old.resource_names.is_some() && includes(&new.resource_names, &old.resource_names));
    has_names
        && includes(&new.api_groups, &old.api_groups)
        && includes(&new.resources, &old.resources)
        && includes(&new.non_resource_urls, &old.non_resource_urls)
}
