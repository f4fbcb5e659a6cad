//! What every kind of check provides.

use std::time::Duration;

use futures::future::LocalBoxFuture;

use crate::requirements::Context;
use client::kube::Reader;
use model::rules::grants::{Grants, Need};
use model::{Evaluation, Finding};

const HOLD: Duration = Duration::from_secs(2);
/// Injection has been seen to come and go while an association propagates.
pub const IDENTITY_HOLD: Duration = Duration::from_secs(5);

pub trait Check {
    /// Names the check in logs and replies, as in `Webhook cert-manager/cert-manager-webhook`.
    fn label(&self) -> String;

    /// Says what the check requires, given what it reads. It runs again whenever that changes.
    fn expand<'a>(&'a self, context: &'a Context) -> LocalBoxFuture<'a, Evaluation>;

    /// All the access that a check of this kind may need. Run `make docs` after a change.
    fn needs() -> Vec<Need>
    where
        Self: Sized;

    /// Fills in the blanks of `needs` from the fields alone.
    fn access(&self, grants: &mut Grants);

    /// Further access that only the cluster can tell of. `Cause::NoProbe` says that it cannot yet.
    fn discover_access<'a>(
        &'a self,
        _: &'a Reader,
        _: &'a mut Grants,
    ) -> LocalBoxFuture<'a, Result<(), Finding>> {
        Box::pin(async { Ok(()) })
    }

    /// What is wrong with the fields taken together.
    fn problems(&self) -> Vec<String> {
        Vec::new()
    }

    /// The names of the values that it returns.
    fn outputs(&self) -> Vec<&str> {
        Vec::new()
    }

    /// The default for `StableFor`.
    fn hold(&self) -> Duration {
        HOLD
    }

    fn needs_eks(&self) -> bool {
        false
    }
}
