//! Proves that an aggregated API answers through every API server.

use serde::de::IgnoredAny;
use serde_json::json;

use super::backing::Backing;
use super::{Memory, Subject};
use crate::cluster::{ApiService, Connection, Form, Path, View};
use crate::model::{Cause, Finding, Look, Patience, Proof};
use crate::rules::admission::{Address, Backend, ServicePort};
use crate::rules::kinds::api_version;
use crate::rules::status;

/// The Service behind an APIService, if it has one.
pub fn service_of(registered: &ApiService) -> Option<ServicePort> {
    let service = registered.spec.service.as_ref()?;
    let (namespace, name) = service.namespace.clone().zip(service.name.clone())?;
    Some(ServicePort { namespace, name, port: service.port.unwrap_or(443) })
}

pub async fn prove(
    view: &View,
    memory: &Memory,
    registered: &ApiService,
    service: ServicePort,
) -> Look {
    let name = &registered.metadata.name;
    let unavailable = |why: &str| {
        Finding::new(
            Cause::ApiServiceUnavailable,
            format!("APIService {name} does not answer: {why}"),
        )
    };
    let backend = Backend { address: Address::Service(service), ca_bundle: Vec::new() };
    let backing = Backing::inspect(view, &backend).await?;
    status::has_condition(&json!({"status": registered.status}), "Available", "True")
        .map_err(|finding| unavailable(finding.observation()))?;

    let [group, version] = [&registered.spec.group, &registered.spec.version]
        .map(|part| part.as_deref().unwrap_or_default());
    let path = Path::group_version(&api_version(group, version));
    let answers = async |connection: &mut Connection<'_>| match connection
        .get::<IgnoredAny>(&path, Form::Whole)
        .await
    {
        Ok(Some(_)) => Ok(()),
        Ok(None) => Err(unavailable("its discovery document is not found")),
        Err(finding) if finding.cause == Cause::ApiUnavailable => {
            Err(unavailable(finding.observation()))
        }
        Err(finding) => Err(finding),
    };
    match answers(&mut view.api.connect().await?).await {
        Err(finding) if finding.cause == Cause::ReadForbidden => {
            backing.unsettled.map_or(Ok(()), Err)?;
            return Ok(finding
                .with_cause(Cause::ProbeForbidden)
                .tolerated(Patience::Access)
                .into());
        }
        first => first?,
    }
    let state = format!("{} {}", registered.metadata.resource_version, backing.state());
    memory
        .sweeps
        .run(&view.api, &Subject { name: format!("APIService {name}"), state }, answers)
        .await?;

    let mut proof = Proof::of(format!("APIService {name} answered a sweep of requests"));
    proof.doubts.extend(backing.unsettled.map(|finding| finding.tolerated(Patience::Grace)));
    Ok(proof)
}
