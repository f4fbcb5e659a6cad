//! The access that each kind of check needs, as the generators read it.

use checks::KINDS;
use engine::access::iam;
use model::rules::grants::{GET, Grants, Need, Permission, Verbs};
use model::rules::kinds::WITHHELD_GROUPS;

/// A deployed function may be given any check, so it gets the IAM of them all.
pub fn permissions() -> Vec<Permission> {
    let mut grants = Grants::default();
    KINDS.iter().for_each(|kind| grants.fill(&(kind.needs)(), &[]));
    iam::ALWAYS.iter().copied().chain(grants.aws).collect()
}

/// A need as Kubernetes sees it.
#[derive(Clone, Copy, Default, PartialEq, serde::Serialize)]
pub struct Rule {
    pub verbs: Verbs,
    pub resource: Option<&'static str>,
    pub name: Option<&'static str>,
    pub namespace: Option<&'static str>,
    pub url: Option<&'static str>,
}

pub fn rules(needs: Vec<Need>) -> impl Iterator<Item = Rule> {
    let on = |verbs, resource| Rule { verbs, resource: Some(resource), ..Rule::default() };
    needs.into_iter().filter_map(move |need| match need {
        Need::All(verbs, resource) => Some(on(verbs, resource)),
        Need::Named(verbs, resource, name) => {
            Some(Rule { name: Some(name), ..on(verbs, resource) })
        }
        Need::Secret { namespace, name } => {
            Some(Rule { namespace: Some(namespace), name: Some(name), ..on(GET, "secrets") })
        }
        Need::Url(url) => Some(Rule { verbs: GET, url: Some(url), ..Rule::default() }),
        Need::Aws(_) => None,
    })
}

/// A pattern for the resources that the gate never writes.
pub fn withheld() -> String {
    format!(r"^secrets\.?$|^[^.]+\.({})$", WITHHELD_GROUPS.join("|").replace('.', r"\."))
}
