//! APIServices, through which another server answers for a group and version.

use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;

use super::admission::ServicePort;
use super::kinds::api_version;
use super::labels::Metadata;
use crate::{Cause, Finding};

#[derive(Debug, PartialEq)]
pub struct ApiService {
    pub metadata: Metadata,
    pub group: String,
    pub version: String,
    /// `None` if the API server answers for itself.
    pub service: Option<ServicePort>,
    /// Why it is not `Available`.
    trouble: Option<String>,
}

impl From<APIService> for ApiService {
    fn from(APIService { metadata, spec, status }: APIService) -> Self {
        let spec = spec.unwrap_or_default();
        let mut conditions = status.and_then(|status| status.conditions).into_iter().flatten();
        let trouble = match conditions.find(|condition| condition.type_ == "Available") {
            None => Some("it has no Available condition".to_owned()),
            Some(available) if available.status == "True" => None,
            Some(it) => {
                let parts = [Some(format!("Available is {}", it.status)), it.reason, it.message];
                Some(parts.into_iter().flatten().collect::<Vec<_>>().join(": "))
            }
        };
        let service = spec.service.and_then(|service| {
            let port = service.port.unwrap_or(443);
            Some(ServicePort { namespace: service.namespace?, name: service.name?, port })
        });
        let (group, version) = (spec.group.unwrap_or_default(), spec.version.unwrap_or_default());
        Self { metadata: metadata.into(), group, version, service, trouble }
    }
}

impl ApiService {
    pub fn api_version(&self) -> String {
        api_version(&self.group, &self.version)
    }

    /// EKS serves some of its own, such as the control plane's metrics, from kube-system.
    pub fn is_run_by_eks(&self) -> bool {
        self.group.ends_with(".eks.amazonaws.com")
    }

    pub fn available(&self) -> Result<(), Finding> {
        self.trouble.as_deref().map_or(Ok(()), |why| Err(self.does_not_answer(why)))
    }

    pub fn does_not_answer(&self, why: &str) -> Finding {
        let seen = format!("APIService {} does not answer: {why}", self.metadata.name);
        Finding::new(Cause::ApiServiceUnavailable, seen)
    }
}
