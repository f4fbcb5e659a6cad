use std::rc::Rc;

use futures::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::check::Check;
use crate::input::manifest::Objects;
use crate::input::names::Label;
use crate::model::{Evaluation, Proof, count};
use crate::requirements::{self, Admits, Context};
use crate::rules::grants::{CREATE, Grants, INSPECT_WEBHOOKS, Need};
use crate::rules::kinds::guess_resource;

/// Every object of a manifest would be admitted now, by webhooks that really answered and whose
/// rollouts have finished, whoever owns them.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Manifest {
    /// The objects, as YAML or JSON text: at most 1 MB and 1,000 objects.
    #[serde(deserialize_with = "shared")]
    manifest: Rc<Objects>,
    /// The namespace of objects that name none. Without it, `default`.
    namespace: Option<Label>,
}

fn shared<'de, D: Deserializer<'de>>(from: D) -> Result<Rc<Objects>, D::Error> {
    Objects::deserialize(from).map(Rc::new)
}

impl Manifest {
    fn placed(&self) -> requirements::Manifest {
        let namespace = self.namespace.as_deref().unwrap_or("default");
        requirements::Manifest::new(Rc::clone(&self.manifest), namespace)
    }
}

impl Check for Manifest {
    fn label(&self) -> String {
        match &self.manifest.0[..] {
            [] => "Manifest".to_owned(),
            [only] => format!("Manifest {only}"),
            [first, rest @ ..] => format!("Manifest {first} and {} more", rest.len()),
        }
    }

    fn expand<'a>(&'a self, context: &'a Context) -> LocalBoxFuture<'a, Evaluation> {
        Box::pin(async move {
            let (manifest, objects) = (Rc::new(self.placed()), &self.manifest.0);
            for index in 0..objects.len() {
                context.require(Admits { manifest: Rc::clone(&manifest), index });
            }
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
        ];
        [INSPECT_WEBHOOKS, &each_object].concat()
    }

    fn access(&self, grants: &mut Grants) {
        let needs = Self::needs();
        grants.fill(&needs, &[]);
        let manifest = self.placed();
        for object in manifest.objects() {
            let defined = manifest.defined_here(object).map(|served| served.resource);
            let resource =
                defined.unwrap_or_else(|| grants.resource_of(&object.api_version, &object.kind));
            if !resource.is_withheld() {
                let (resource, name) = (resource.to_string(), object.name.as_deref());
                grants.fill(&needs, &[("resource", Some(&resource)), ("name", name)]);
            }
        }
    }
}
