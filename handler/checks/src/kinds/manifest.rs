use std::rc::Rc;

use futures::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;

use super::check::Check;
use crate::requirements::{self, Context, require_admission};
use model::input::cel::Expression;
use model::input::manifest::Objects;
use model::input::names::Label;
use model::rules::grants::{CREATE, Grants, INSPECT_WEBHOOKS, Need};
use model::rules::kinds::guess_resource;
use model::rules::template;
use model::{Evaluation, Proof, count};

/// Every object of a manifest would be admitted now, by webhooks that really answered and whose
/// rollouts have finished, whoever owns them.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Manifest {
    /// The objects, as YAML or JSON text: at most 1 MB and 1,000 objects.
    #[serde(deserialize_with = "Objects::shared")]
    manifest: Rc<Objects>,
    /// The namespace of objects that name none. Without it, `default`, or in the CLI that of the
    /// kubeconfig's context.
    namespace: Option<Label>,
    /// CEL that must be true of each object as it is admitted, and for a workload of its Pod, such
    /// as `spec.containers.exists(c, c.name == 'proxy')`.
    expect: Option<Expression>,
}

impl Manifest {
    fn placed(&self, default_namespace: &str) -> requirements::Manifest {
        let namespace = self.namespace.as_deref().unwrap_or(default_namespace);
        requirements::Manifest::new(Rc::clone(&self.manifest), namespace, self.expect.clone())
    }
}

impl Check for Manifest {
    fn label(&self) -> String {
        format!("Manifest {}", self.manifest)
    }

    fn expand<'a>(&'a self, context: &'a Context) -> LocalBoxFuture<'a, Evaluation> {
        Box::pin(async move {
            require_admission(context, self.placed(&context.reader().api.default_namespace()));
            let objects = &self.manifest.0;
            let sent = objects
                .iter()
                .filter(|it| !guess_resource(&it.api_version, &it.kind).is_withheld());
            Ok(Proof::of(format!(
                "{} of {} admitted as dry runs",
                sent.count(),
                count(objects.len(), "object")
            )))
        })
    }

    fn needs() -> Vec<Need> {
        let each_object = [
            Need::All(CREATE, "{resource}"),
            Need::Named(&["get", "patch"], "{resource}", "{name}"),
            Need::All(CREATE, "{pods}"),
        ];
        [INSPECT_WEBHOOKS, &each_object].concat()
    }

    fn access(&self, grants: &mut Grants) {
        let needs = Self::needs();
        grants.fill(&needs, &[]);
        let manifest = self.placed("default");
        for object in manifest.objects() {
            let resources = manifest.resources_of(object, grants);
            let pods = template::place_of_template(object.group(), &object.kind).map(|_| "pods");
            for resource in resources.iter().filter(|resource| !resource.is_withheld()) {
                let (resource, name) = (resource.to_string(), object.name.as_deref());
                grants
                    .fill(&needs, &[("resource", Some(&resource)), ("name", name), ("pods", pods)]);
            }
        }
    }
}
