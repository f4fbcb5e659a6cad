//! A user's manifest, split into objects.

use std::fmt;
use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::{Deserialize, Deserializer, Error};
use serde_json::Value;

use super::names::{ApiVersion, Kind, Label, ObjectName};
use super::text;
use crate::redact::Hidden;
use crate::rules::template;

pub const MAX_BYTES: usize = 1024 * 1024;
pub const MAX_OBJECTS: usize = 1_000;
const MAX_NAMED_PROBLEMS: usize = 20;
/// `kubectl get -o yaml` leaves these in, and a create that carries them is refused.
const SERVER_FIELDS: [&str; 5] =
    ["resourceVersion", "uid", "managedFields", "creationTimestamp", "generation"];

pub struct Objects(pub Vec<Object>);

pub struct Object {
    pub api_version: ApiVersion,
    pub kind: Kind,
    /// Absent when the object has `generateName`.
    pub name: Option<ObjectName>,
    pub namespace: Option<Label>,
    pub body: Value,
    /// For a Pod that is not in the manifest itself, the workload that will make it.
    pub owner: Option<String>,
}

impl Objects {
    /// For `deserialize_with`: a manifest is too large to copy for each of its requirements.
    pub fn shared<'de, D: Deserializer<'de>>(from: D) -> Result<Rc<Self>, D::Error> {
        Self::deserialize(from).map(Rc::new)
    }

    fn read(manifest: Value) -> Result<Self, String> {
        let size = manifest.as_str().map_or_else(|| manifest.to_string().len(), str::len);
        if size > MAX_BYTES {
            return Err(format!("{size} bytes is over the limit of 1 MB ({MAX_BYTES} bytes)"));
        }
        let documents = match manifest {
            Value::String(text) => text::manifest_documents(&text)?,
            structured => vec![structured],
        };
        let mut bodies = Vec::new();
        documents.into_iter().for_each(|document| flatten(document, &mut bodies));
        match bodies.len() {
            0 => return Err("it holds no object".to_owned()),
            1..=MAX_OBJECTS => {}
            many => return Err(format!("{many} objects is over the limit of {MAX_OBJECTS}")),
        }
        let (mut objects, mut problems) = (Vec::new(), Vec::new());
        for (index, body) in bodies.into_iter().enumerate() {
            match Object::read(body) {
                Ok(object) => objects.push(object),
                Err(problem) => problems.push(format!("object {}: {problem}", index + 1)),
            }
        }
        if problems.len() > MAX_NAMED_PROBLEMS {
            let others = problems.split_off(MAX_NAMED_PROBLEMS).len();
            problems.push(format!("and {others} more"));
        }
        if problems.is_empty() { Ok(Self(objects)) } else { Err(problems.join("; ")) }
    }

    /// What a message about `object` must not repeat: its own values, and any Secret's.
    pub fn hidden_for(&self, object: &Object) -> Hidden {
        let mut hidden = Hidden::default();
        for Object { name, namespace, .. } in &self.0 {
            name.as_deref().into_iter().chain(namespace.as_deref()).for_each(|it| hidden.keep(it));
        }
        let content = object.body.as_object().into_iter().flatten();
        for (key, value) in content {
            match key.as_str() {
                "apiVersion" | "kind" => {}
                "metadata" => {
                    hidden.add_strings(&value["annotations"], "metadata.annotations");
                    hidden.add_strings(&value["labels"], "metadata.labels");
                }
                _ => hidden.add_strings(value, key),
            }
        }
        for secret in self.0.iter().filter(|other| &*other.kind == "Secret") {
            let fields = ["data", "stringData"].map(|field| secret.body[field].as_object());
            for value in fields.into_iter().flatten().flat_map(|data| data.values()) {
                let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                let decoded = STANDARD.decode(&value).unwrap_or_default();
                for form in [&value, &*String::from_utf8_lossy(&decoded), &STANDARD.encode(&value)]
                {
                    hidden.add(form, "secret");
                }
            }
        }
        hidden
    }
}

fn flatten(document: Value, bodies: &mut Vec<Value>) {
    let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"))
        && document.get("items").is_some()
        && document["metadata"]["name"].is_null();
    match document {
        Value::Null => {}
        Value::Array(items) => items.into_iter().for_each(|item| flatten(item, bodies)),
        mut list if is_list => flatten(list["items"].take(), bodies),
        object => bodies.push(object),
    }
}

impl Object {
    fn read(mut body: Value) -> Result<Self, String> {
        fn field<T: std::str::FromStr<Err = String>>(
            parent: &Value,
            key: &str,
        ) -> Result<Option<T>, String> {
            match &parent[key] {
                Value::Null => Ok(None),
                Value::String(text) if text.is_empty() => Ok(None),
                Value::String(text) => text.parse().map(Some).map_err(|e| format!("{key}: {e}")),
                _ => Err(format!("{key} must be text; put it in quotes")),
            }
        }

        if !body.is_object() {
            return Err("expected a Kubernetes object; give a manifest's text, not its path".into());
        }
        let api_version = field(&body, "apiVersion")?.ok_or("apiVersion is missing")?;
        let kind = field(&body, "kind")?.ok_or("kind is missing")?;
        let name: Option<ObjectName> = field(&body["metadata"], "name")?;
        let namespace = field(&body["metadata"], "namespace")?;
        let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) else {
            return Err("metadata is missing".into());
        };
        if name.is_none() && !metadata.contains_key("generateName") {
            return Err("metadata.name is missing".into());
        }
        metadata.retain(|key, _| !SERVER_FIELDS.contains(&key.as_str()));
        Ok(Self { api_version, kind, name, namespace, body, owner: None })
    }

    /// The Pod that this workload's controller will make.
    pub fn pod(&self) -> Option<Self> {
        let pod = Self::read(template::pod_of(self.group(), &self.kind, &self.body)?).ok()?;
        Some(Self { namespace: self.namespace.clone(), owner: Some(self.to_string()), ..pod })
    }

    pub fn is_helm_hook(&self) -> bool {
        self.body["metadata"]["annotations"]["helm.sh/hook"].is_string()
    }

    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group() == group && &*self.kind == kind
    }
}

impl fmt::Display for Objects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0[..] {
            [] => Ok(()),
            [only] => only.fmt(f),
            [first, rest @ ..] => write!(f, "{first} and {} more", rest.len()),
        }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.owner {
            Some(owner) => write!(f, "a Pod of {owner}"),
            None => {
                write!(f, "{} {}", self.kind, self.name.as_deref().unwrap_or("(generated name)"))
            }
        }
    }
}

impl<'de> Deserialize<'de> for Objects {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::read(Value::deserialize(from)?).map_err(D::Error::custom)
    }
}

impl schemars::JsonSchema for Objects {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Objects".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["string", "object", "array"], "format": "eks-gate-manifest"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<String>, String> {
        Objects::read(text.into()).map(|objects| objects.0.iter().map(Object::to_string).collect())
    }

    const MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";

    #[test]
    fn documents_lists_and_arrays_all_give_objects() {
        let allow_list = "{apiVersion: x.io/v1, kind: AllowList, metadata: {name: b}, items: [1]}";
        let text = format!("{MAP}\n---\n---\nkind: List\nitems: [{MAP}]\n---\n[{allow_list}]\n");
        assert_eq!(read(&text).unwrap(), ["ConfigMap a", "ConfigMap a", "AllowList b"]);
    }

    #[test]
    fn every_bad_object_is_named() {
        let error = read(&format!("kind: Pod\n---\n{MAP}\n---\nstore.yaml\n")).unwrap_err();
        assert!(
            error.starts_with("object 1: apiVersion is missing; object 3: expected"),
            "{error}"
        );
    }

    #[test]
    fn past_twenty_bad_objects_are_only_counted() {
        let error = read(&"kind: Pod\n---\n".repeat(1_000)).unwrap_err();
        assert!(error.ends_with("object 20: apiVersion is missing; and 980 more"), "{error}");
    }

    #[test]
    fn limits_are_refused_with_their_number() {
        assert_eq!(read(&format!("{MAP}\n---\n").repeat(1_000)).unwrap().len(), 1_000);
        assert!(read(&format!("{MAP}\n---\n").repeat(1_001)).unwrap_err().contains("1000"));
        assert!(read(&"#".repeat(MAX_BYTES + 1)).unwrap_err().contains("1 MB"));
    }

    #[test]
    fn a_secret_is_hidden_in_messages_about_its_neighbours() {
        let secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {p: aHVudGVyMg==}}";
        let objects = Objects::read(format!("[{MAP}, {secret}]").into()).unwrap();
        let shown = objects.hidden_for(&objects.0[0]).hide_in("hunter2 or aHVudGVyMg==");
        assert_eq!(shown, "<secret> or <secret>");
    }
}
