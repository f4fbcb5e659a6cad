//! Specs and templates from files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use crate::input::text;
use crate::spec::{self, Plan, Problems, Source, template};

const MAX_FILE_BYTES: u64 = 16_000_000;

pub fn name(file: &Path) -> String {
    if file == "-" { "standard input".to_owned() } else { file.display().to_string() }
}

/// The text of a manifest, once it is known to be readable.
pub fn text(file: &Path) -> Result<String, String> {
    let bytes = bytes(file)?;
    parse(&bytes)
        .map(|_| text::decode(&bytes))
        .map_err(|problem| format!("{}: {problem}", name(file)))
}

/// A file, or standard input for `-`.
fn bytes(file: &Path) -> Result<Vec<u8>, String> {
    let read = || {
        let source: Box<dyn Read> =
            if file == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(file)?) };
        let mut bytes = Vec::new();
        source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    match read() {
        Ok(bytes) if bytes.len() as u64 <= MAX_FILE_BYTES => Ok(bytes),
        Ok(_) => Err(format!("{}: it is over the limit of {MAX_FILE_BYTES} bytes", name(file))),
        Err(error) => Err(format!("{}: {error}", name(file))),
    }
}

/// There is at least one.
pub fn documents(file: &Path) -> Result<Vec<Value>, Problems> {
    parse(&bytes(file)?).map_err(|problem| format!("{}: {problem}", name(file)).into())
}

fn parse(bytes: &[u8]) -> Result<Vec<Value>, String> {
    let documents = text::spec_documents(&text::decode(bytes))?;
    // Another encoding does no harm in a comment, but would change a value.
    let is_garbled = |document: &Value| document.to_string().contains(char::REPLACEMENT_CHARACTER);
    match str::from_utf8(bytes) {
        Err(error) if documents.iter().any(is_garbled) => {
            let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
            Err(format!("line {line} is not UTF-8; save the file as UTF-8"))
        }
        _ if documents.is_empty() => Err("it is empty".to_owned()),
        _ => Ok(documents),
    }
}

/// Every gate in a file, whether it holds specs or a template. Problems say where they are.
pub fn plans(file: &Path) -> Result<Vec<Plan>, Problems> {
    let documents = documents(file)?;
    let is_one = documents.len() == 1;
    let (mut plans, mut problems) = (Vec::new(), Vec::new());
    for (index, document) in documents.into_iter().enumerate() {
        let place =
            if is_one { name(file) } else { format!("{}: document {}", name(file), index + 1) };
        let gates = match template::gates(&document) {
            Some(gates) => gates
                .into_iter()
                .map(|(id, gate)| {
                    (format!("{place}: {}", id.escape_debug()), gate, Source::Template)
                })
                .collect(),
            None => vec![(place, document, Source::Cli)],
        };
        for (place, properties, source) in gates {
            match spec::read(properties, source) {
                Ok(plan) => plans.push(plan),
                Err(found) => problems
                    .extend(found.0.into_iter().map(|problem| format!("{place}: {problem}"))),
            }
        }
    }
    if problems.is_empty() { Ok(plans) } else { Err(Problems(problems)) }
}
