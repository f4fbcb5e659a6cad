//! What a test may read of a Secret: its name, labels and the like, and nothing that holds its data.

use serde_json::Value;

/// `kubectl apply` keeps a copy of the data in an annotation, and managed fields list its keys.
const HIDDEN_METADATA: [&str; 2] = ["annotations", "managedFields"];

/// Whether all that lies under these field names may be read.
pub fn is_readable(path: &[String]) -> bool {
    match path {
        [root, field, ..] if root == "metadata" => !HIDDEN_METADATA.contains(&field.as_str()),
        [root, ..] => root == "apiVersion" || root == "kind",
        [] => false,
    }
}

/// For the metadata of a Secret, which is all that the gate ever fetches.
pub fn strip(secret: &mut Value) {
    if let Some(metadata) = secret.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|field, _| !HIDDEN_METADATA.contains(&field.as_str()));
    }
}
