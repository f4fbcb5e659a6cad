//! All that is kept of a ServiceAccount.

use k8s_openapi::api::core::v1::ServiceAccount;
use kube::core::PartialObjectMeta;

use super::injection::ROLE_ANNOTATION;

#[derive(Debug, PartialEq)]
pub struct Account {
    pub uid: String,
    pub is_being_deleted: bool,
    /// The role that its IRSA annotation names.
    pub role: Option<String>,
}

impl From<PartialObjectMeta<ServiceAccount>> for Account {
    fn from(PartialObjectMeta { metadata, .. }: PartialObjectMeta<ServiceAccount>) -> Self {
        let role = metadata.annotations.and_then(|mut all| all.remove(ROLE_ANNOTATION));
        Self {
            uid: metadata.uid.unwrap_or_default(),
            is_being_deleted: metadata.deletion_timestamp.is_some(),
            role: role.filter(|role| !role.is_empty()),
        }
    }
}
