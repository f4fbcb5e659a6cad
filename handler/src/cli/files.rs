//! Specs and templates from files.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use crate::input::weight::Allowance;
use crate::input::{manifest, text};
use crate::model::redact::truncate;
use crate::spec::{self, Plan, Problems, Source, template};

const MAX_FILE_BYTES: u64 = 16_000_000;
/// CloudFormation's limit. The id is repeated in each of its gate's problems.
const MAX_LOGICAL_ID: usize = 255;

pub fn name(file: &Path) -> String {
    if file == "-" { "standard input".to_owned() } else { file.display().to_string() }
}

fn within(file: &Path, problem: String) -> String {
    format!("{}: {problem}", name(file))
}

/// The text of a manifest, once it is known to be readable.
pub fn text(file: &Path) -> Result<String, String> {
    let bytes = bytes(file)?;
    let text = text::decode(&bytes);
    // One that is too long is refused by its check, unread.
    if text.len() <= manifest::MAX_BYTES {
        parse(&bytes, &mut Allowance::default()).map_err(|problem| within(file, problem))?;
    }
    Ok(text)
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
    Ok(parse(&bytes(file)?, &mut Allowance::default()).map_err(|problem| within(file, problem))?)
}

fn parse(bytes: &[u8], allowance: &mut Allowance) -> Result<Vec<Value>, String> {
    let documents = text::spec_documents(&text::decode(bytes), allowance)?;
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
pub fn plans(file: &Path, allowance: &mut Allowance) -> Result<Vec<Plan>, Problems> {
    let documents = parse(&bytes(file)?, allowance).map_err(|problem| within(file, problem))?;
    let is_one = documents.len() == 1;
    let place = |index: usize, id: Option<&str>| {
        let document = if is_one { String::new() } else { format!(": document {}", index + 1) };
        let gate = id.map(|id| format!(": {}", truncate(id, MAX_LOGICAL_ID).escape_debug()));
        format!("{}{document}{}", name(file), gate.unwrap_or_default())
    };

    // All are weighed before any is read, so that a refusal takes little memory.
    let mut weighed = VecDeque::new();
    for (index, document) in documents.iter().enumerate() {
        for (id, properties) in gates(document) {
            let unreadable = spec::weigh_expansion(properties, allowance);
            weighed.push_back(
                unreadable.map_err(|problem| format!("{}: {problem}", place(index, id)))?,
            );
        }
    }
    let (mut plans, mut problems) = (Vec::new(), Problems::default());
    let mut read = |properties: Value, source: Source, place: String| {
        let Some(unreadable) = weighed.pop_front().filter(|_| !problems.is_full()) else { return };
        match spec::read_weighed(properties, source, unreadable) {
            Ok(plan) => plans.push(plan),
            Err(Problems(found)) => {
                found.iter().for_each(|problem| problems.add(format!("{place}: {problem}")));
            }
        }
    };
    for (index, document) in documents.into_iter().enumerate() {
        match template::gates(&document) {
            Some(gates) => {
                for (id, gate) in gates {
                    read(gate.clone(), Source::Template, place(index, Some(id)));
                }
            }
            None => read(document, Source::Cli, place(index, None)),
        }
    }
    problems.or(plans)
}

/// A template's gates with their logical ids, or else the document itself.
fn gates(document: &Value) -> Vec<(Option<&str>, &Value)> {
    match template::gates(document) {
        Some(gates) => gates.into_iter().map(|(id, gate)| (Some(id), gate)).collect(),
        None => vec![(None, document)],
    }
}
