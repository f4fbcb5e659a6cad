//! All that is kept of a ServiceAccount.

use k8s_openapi::api::core::v1::ServiceAccount;
use kube_core::PartialObjectMeta;

use super::injection::ROLE_ANNOTATION;

#[derive(Debug, PartialEq)]
pub struct Account {
    pub uid: String,
    pub is_being_deleted: bool,
    /// The role that its IRSA annotation names.
    pub role: Option<String>,
    /// Whom its IRSA tokens are made out to.
    pub audience: String,
}

impl From<PartialObjectMeta<ServiceAccount>> for Account {
    fn from(PartialObjectMeta { metadata, .. }: PartialObjectMeta<ServiceAccount>) -> Self {
        let mut annotations = metadata.annotations.unwrap_or_default();
        let mut take = |name| annotations.remove(name).filter(|value| !value.is_empty());
        Self {
            uid: metadata.uid.unwrap_or_default(),
            is_being_deleted: metadata.deletion_timestamp.is_some(),
            role: take(ROLE_ANNOTATION),
            audience: take("eks.amazonaws.com/audience").unwrap_or("sts.amazonaws.com".to_owned()),
        }
    }
}
