//! Tells a refusal that the real apply would meet too from one that only a dry run meets, because
//! a dry run does not leave behind what the next object needs.

use std::rc::Rc;

use super::objects::Manifest;
use crate::probe::backend;
use client::kube::{Error, Path, Reader};
use model::input::manifest::Object;
use model::rules::admission::{Coverage, Hook, Request};
use model::rules::answer::{Refusal, Stage};
use model::{Cause, Doubt, Finding, Unproven};

impl Manifest {
    /// What the refusal leaves unproven, or the finding if there is no excuse for it.
    pub(super) async fn excuse(
        &self,
        reader: &Reader,
        object: &Object,
        request: &Request,
        refusal: &Refusal,
    ) -> Result<Unproven, Finding> {
        let finding = self.explain(reader, object, request, refusal).await?;
        let needs = |sibling: &str, doubt| {
            let seen = format!(
                "{object} may need {sibling} of the same manifest: {}",
                finding.observation()
            );
            Ok(Finding::new(Cause::NeedsSibling, seen).tolerated(doubt))
        };
        match refusal.stage {
            Stage::Rbac => return Ok(finding.tolerated(Doubt::NoAccess)),
            Stage::NotServed | Stage::Schema | Stage::Malformed
                if self.crd_for(object).is_some() =>
            {
                return needs("the CRD", Doubt::Untestable);
            }
            Stage::Denied { .. } | Stage::Policy | Stage::Quota | Stage::NoAccount => {}
            // No other object can make an invalid one valid, or a webhook reachable.
            _ => return Err(finding),
        }
        let siblings = self.objects().iter().filter(|other| !std::ptr::eq(*other, object));
        let (named, others): (Vec<_>, Vec<_>) =
            siblings.partition(|sibling| is_named_in(&refusal.message, sibling, object));
        for sibling in &named {
            if !self.is_stored(reader, sibling).await? {
                return needs(&sibling.to_string(), Doubt::Untestable);
            }
        }
        // The manifest may be about to change it, as when it raises the quota that refused.
        if let Some(sibling) = named.first() {
            return needs(&format!("a change to {sibling}"), Doubt::StillToCome);
        }
        for sibling in others {
            if !self.is_stored(reader, sibling).await? {
                return needs("another object", Doubt::StillToCome);
            }
        }
        Err(finding)
    }

    /// The refusal as a finding that repeats none of the manifest's values.
    pub(super) async fn explain(
        &self,
        reader: &Reader,
        object: &Object,
        request: &Request,
        refusal: &Refusal,
    ) -> Result<Finding, Finding> {
        let words = self.objects.hidden_for(object).hide_in(&refusal.message);
        let refused = |cause| Finding::new(cause, format!("{object} was refused: {words}"));
        let (callee, backend) = match &refusal.stage {
            Stage::CallFailed { hook: name } => {
                let hooks = reader.hooks().await?;
                let named = hooks.iter().filter(|hook| hook.name == *name);
                // Of two webhooks with one name, the one without a CA is the likelier culprit.
                let hook = named.min_by_key(|hook| {
                    (hook.covers(request) == Coverage::No, !hook.backend.lacks_ca())
                });
                (format!("webhook {name}"), hook.map(|hook| hook.backend.clone()))
            }
            Stage::Conversion => {
                let definition = reader.definition(&request.served.resource).await?;
                let backend = definition
                    .and_then(|definition| definition.converter())
                    .map(|(backend, _)| backend);
                (format!("the conversion webhook of {}", request.served.resource), backend)
            }
            Stage::Denied { hook, .. } => {
                return Ok(Finding::new(
                    Cause::Denied,
                    format!("webhook {hook} denied {object}: {words}"),
                ));
            }
            Stage::Rbac => {
                let seen = format!("the gate may not dry-run {}: {}", object.kind, refusal.message);
                return Ok(Finding::new(Cause::ProbeForbidden, seen));
            }
            Stage::NotServed => return Ok(refused(Cause::KindNotServed)),
            Stage::NoNamespace => return Ok(refused(Cause::NamespaceMissing)),
            Stage::NoAccount => return Ok(refused(Cause::AccountMissing)),
            Stage::QuotaPending => return Ok(refused(Cause::QuotaPending)),
            Stage::BadPatch => {
                let seen = format!("a webhook's patch does not fit {object}: {words}");
                return Ok(Finding::new(Cause::WebhookError, seen).with_fix(
                    "Give the object the field that the patch expects, or mend the webhook",
                ));
            }
            Stage::Malformed | Stage::Schema | Stage::Policy | Stage::Quota | Stage::Unknown => {
                return Ok(refused(Cause::Rejected));
            }
        };
        let diagnosis = match backend {
            Some(backend) => {
                Some(backend::why_unreachable(reader, &callee, &refusal.message, &backend).await)
            }
            None => None,
        };
        // An error that the gate does not know is in the webhook's own words, which may quote the object.
        let known = diagnosis.filter(|finding| finding.cause != Cause::WebhookError);
        Ok(known.unwrap_or_else(|| {
            Finding::new(
                Cause::WebhookError,
                format!("the API server could not call {callee}: {words}"),
            )
        }))
    }

    /// Secrets, RBAC and admission configuration are never looked up, and count as missing.
    async fn is_stored(&self, reader: &Reader, object: &Object) -> Result<bool, Finding> {
        match (reader.kind(&object.api_version, &object.kind).await, &object.name) {
            (Ok(served), Some(name)) if !served.resource.is_withheld() => {
                let path = Path::of(&served, Some(self.namespace_of(object))).join(name);
                Ok(self.look_up(reader, &path).await?.is_some())
            }
            (Ok(_) | Err(Error::NotServed(_)), _) => Ok(false),
            (Err(error), _) => Err(error.into()),
        }
    }
}

/// What to report if the time ends while a dry run is with these webhooks.
pub(super) fn unanswered<'a>(
    object: &Object,
    hooks: impl Iterator<Item = &'a Rc<Hook>>,
) -> Option<Finding> {
    let names: Vec<&str> = hooks.map(|hook| hook.name.as_str()).collect();
    let seen = format!(
        "a dry run of {object} is still unanswered, and waits for webhook {}",
        names.join(" or ")
    );
    (!names.is_empty()).then(|| Finding::new(Cause::NoAnswer, seen))
}

/// A message repeats the refused object's own name and namespace, so a sibling that shares either
/// counts as named only if its kind is there too.
fn is_named_in(message: &str, sibling: &Object, refused: &Object) -> bool {
    let Some(name) = sibling.name.as_deref() else { return false };
    let words = message.split(|c: char| !c.is_alphanumeric() && !"-._:".contains(c));
    let has_name = words.map(|word| word.trim_end_matches(['.', ':'])).any(|word| word == name);
    let is_ambiguous = sibling.name == refused.name || sibling.is("", "Namespace");
    let has_kind =
        || message.to_lowercase().replace(' ', "").contains(&sibling.kind.to_lowercase());
    has_name && (!is_ambiguous || (sibling.kind != refused.kind && has_kind()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::input::manifest::Objects;
    use simulation::yaml;

    #[test]
    fn a_refusal_names_a_sibling_only_by_its_whole_name() {
        let object = |kind: &str, name: &str| {
            format!("{{apiVersion: v1, kind: {kind}, metadata: {{name: {name}}}}}")
        };
        let objects = [
            object("Pod", "web"),
            object("ServiceAccount", "web"),
            object("PriorityClass", "high"),
        ];
        let Objects(objects) = yaml(&format!("[{}]", objects.join(",")));
        for (message, sibling, expected) in [
            (r#"pods "web" is forbidden: serviceaccount "web" not found"#, 1, true),
            (r#"pods "web" is forbidden: exceeded quota"#, 1, false),
            ("no PriorityClass with name high was found", 2, true),
            ("the class must exist: high.", 2, true),
            ("replicas is too high-ish", 2, false),
        ] {
            assert_eq!(is_named_in(message, &objects[sibling], &objects[0]), expected, "{message}");
        }
    }
}
