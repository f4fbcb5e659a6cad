//! Proves that every API server serves a kind. Each learns of a new CRD in its own time.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;

use super::{Memory, Subject};
use crate::cluster::{Connection, Form, Path, View};
use crate::model::{Cause, Finding};
use crate::rules::crd::Definition;
use crate::rules::kinds::api_version;

/// `wanted` pairs each CRD with a version. Those in one group and version share a sweep.
pub async fn everywhere(
    view: &View,
    memory: &Memory,
    wanted: &[(&Definition, &str)],
) -> Result<(), Finding> {
    let mut groups = BTreeMap::<String, Vec<&Definition>>::new();
    for (definition, version) in wanted {
        definition.established()?;
        let group = definition.resource().group;
        groups.entry(api_version(&group, version)).or_default().push(definition);
    }
    for (api_version, definitions) in groups {
        let resources: Vec<_> = definitions.iter().map(|it| it.resource()).collect();
        let path = Path::group_version(&api_version);
        let lists_all = async |connection: &mut Connection<'_>| {
            let document: Option<APIResourceList> = connection.get(&path, Form::Whole).await?;
            let listed = document.map(|document| document.resources).unwrap_or_default();
            let missing = resources
                .iter()
                .find(|wanted| listed.iter().all(|entry| entry.name != wanted.plural));
            missing.map_or(Ok(()), |missing| {
                let seen = format!("{missing} is not in the discovery of {api_version} yet");
                Err(Finding::new(Cause::KindNotServed, seen))
            })
        };
        lists_all(&mut view.api.connect().await?).await?;
        let state = definitions.iter().map(|it| it.revision()).collect::<Vec<_>>().join(" ");
        let subject = Subject { name: format!("served {api_version}"), state };
        memory.sweeps.run(&view.api, &subject, lists_all).await?;
    }
    Ok(())
}
