//! What CloudFormation asks of one resource.

use serde_json::Value;

pub struct Request<'a> {
    /// `Create`, `Update` or `Delete`.
    pub kind: &'a str,
    pub id: &'a str,
    pub resource_type: &'a str,
    pub properties: Value,
    pub old: Option<Value>,
}

impl Request<'_> {
    pub fn text(&self, property: &str) -> &str {
        self.properties[property].as_str().unwrap_or_default()
    }

    /// One from an asset has no name but that of its release.
    pub fn chart(&self) -> &str {
        self.properties["Chart"].as_str().unwrap_or(self.text("Release"))
    }

    pub fn is_delete(&self) -> bool {
        self.kind == "Delete"
    }
}
