//! One check on the command line: its type, and then FIELD=VALUE pairs.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use crate::files;
use engine::spec::Problems;
use model::input::{fold, quote};

pub fn check(words: &[String]) -> Result<Value, Problems> {
    let mut check = Map::from_iter([("Type".to_owned(), json!(words.first()))]);
    let mut manifests = Vec::new();
    for field in words.iter().skip(1) {
        let (key, value) =
            field.split_once('=').ok_or_else(|| format!("{} is not FIELD=VALUE", quote(field)))?;
        match value.strip_prefix('@') {
            Some(file) if fold(key) == "manifest" => manifests.push(PathBuf::from(file)),
            _ => add(&mut check, key, value.to_owned())?,
        }
    }
    if !manifests.is_empty() {
        add(&mut check, "manifest", files::manifest_text(&manifests)?)?;
    }
    Ok(check.into())
}

fn add(check: &mut Map<String, Value>, key: &str, value: String) -> Result<(), String> {
    match check.insert(key.to_owned(), value.into()) {
        Some(_) => Err(format!("{} is given twice", quote(key))),
        None => Ok(()),
    }
}
