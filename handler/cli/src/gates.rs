//! Every gate in a file, whether it holds specs or a template.

use std::collections::VecDeque;
use std::path::Path;

use serde_json::Value;

use crate::files::{self, Parsed};
use engine::spec::{self, Plan, Problems, Source, template};
use model::input::weight::Allowance;
use model::redact::truncate;

/// CloudFormation's limit. The id is repeated in each of its gate's problems.
const MAX_LOGICAL_ID: usize = 255;

pub struct Gate {
    /// Its file, document and logical id, to begin a message with.
    pub place: String,
    pub is_in_template: bool,
    pub plan: Plan,
}

/// `source` is what a bare spec is read as. Problems say where they are.
pub fn read(file: &Path, source: Source, allowance: &mut Allowance) -> Result<Vec<Gate>, Problems> {
    let Parsed { documents, slip } = files::read(file, allowance)?;
    let is_one = documents.len() == 1;
    let place = |index: usize, id: Option<&str>| {
        let document = if is_one { String::new() } else { format!(": document {}", index + 1) };
        let gate = id.map(|id| format!(": {}", truncate(id, MAX_LOGICAL_ID).escape_debug()));
        format!("{}{document}{}", files::name(file), gate.unwrap_or_default())
    };

    // All are weighed before any is read, so that a refusal takes little memory.
    let mut weighed = VecDeque::new();
    for (index, document) in documents.iter().enumerate() {
        for (id, properties) in properties_in(document) {
            let unreadable = spec::weigh_expansion(properties, allowance);
            weighed.push_back(
                unreadable.map_err(|problem| format!("{}: {problem}", place(index, id)))?,
            );
        }
    }
    let (mut gates, mut problems) = (Vec::new(), Problems::default());
    let mut read = |properties: Value, source: Source, place: String| {
        let Some(unreadable) = weighed.pop_front().filter(|_| !problems.is_full()) else { return };
        match spec::read_weighed(properties, source, unreadable) {
            Ok(plan) => {
                gates.push(Gate { place, is_in_template: source == Source::Template, plan })
            }
            Err(Problems(found)) => {
                found.iter().for_each(|problem| problems.add(format!("{place}: {problem}")));
            }
        }
    };
    for (index, document) in documents.into_iter().enumerate() {
        let Some(found) = template::gates(&document) else {
            read(document, source, place(index, None));
            continue;
        };
        for (id, properties) in found {
            let mut properties = properties.clone();
            if source == Source::Access {
                template::stand_in_for_names(&mut properties);
            }
            read(properties, Source::Template, place(index, Some(id)));
        }
    }
    problems.or(gates).map_err(|problems| problems.after(slip))
}

/// A template's gates with their logical ids, or else the document itself.
fn properties_in(document: &Value) -> Vec<(Option<&str>, &Value)> {
    match template::gates(document) {
        Some(gates) => gates.into_iter().map(|(id, gate)| (Some(id), gate)).collect(),
        None => vec![(None, document)],
    }
}
