//! EKS reports an add-on active and healthy.

use super::context::{Context, Requirement};
use crate::model::{Cause, Evaluation, Finding, Proof};

#[derive(Hash)]
pub struct AddonActive {
    pub name: String,
    pub version: Option<String>,
}

impl Requirement for AddonActive {
    async fn evaluate(&self, context: &Context) -> Evaluation {
        let missing = || {
            Finding::new(Cause::NotFound, format!("EKS has no add-on {}", self.name))
                .with_fix("Check its name, and make the gate depend on what creates it")
        };
        let (eks, _) = context.eks.as_ref().ok_or_else(missing)?;
        context.count_aws_call();
        let addon = eks.addon(&self.name).await?.ok_or_else(missing)?;
        addon.is_active(self.version.as_deref())?;
        Ok(Proof::of(format!("it is ACTIVE at {}, with no health issue", addon.version)))
    }
}
