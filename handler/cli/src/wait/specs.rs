//! Several specs as one gate, which has the checks of them all.

use std::path::PathBuf;

use serde_json::{Map, Value};

use crate::files::{self, Parsed};
use engine::spec::{Problems, best_effort, template};
use model::input::weight::Allowance;
use model::input::{fold, quote};

/// Where the merged checks came from.
#[derive(Default)]
pub struct Origins {
    /// Each as its file and its path there. Empty for one spec, whose paths are its own.
    checks: Vec<String>,
    slips: Vec<String>,
}

/// With `is_deleting`, its checks are the specs' `DeleteChecks`.
pub fn merge(paths: &[PathBuf], is_deleting: bool) -> Result<(Value, Origins), Problems> {
    let (mut specs, mut origins, mut allowance) =
        (Vec::new(), Origins::default(), Allowance::default());
    for file in files::expand(paths)? {
        let (Parsed { documents, slip }, name) =
            (files::read(&file, &mut allowance)?, files::name(&file));
        if documents.iter().any(|document| template::gates(document).is_some()) {
            return Err(
                format!("{name}: this is a template; give the Properties of one gate").into()
            );
        }
        origins.slips.extend(slip);
        specs.extend(documents.into_iter().map(|spec| (name.clone(), spec)));
    }
    if let ([(_, only)], false) = (&mut specs[..], is_deleting) {
        return Ok((only.take(), origins));
    }

    let may_be_skipped = |spec: &Value| best_effort::is_asked(&spec.to_string());
    if let Some((lenient, _)) = specs.iter().find(|(_, spec)| may_be_skipped(spec))
        && let Some((strict, _)) = specs.iter().find(|(_, spec)| !may_be_skipped(spec))
    {
        return Err(format!(
            "{lenient}: BestEffort would excuse the checks of {strict} too; wait for them apart"
        )
        .into());
    }

    let (wanted, other) =
        if is_deleting { ("DeleteChecks", "Checks") } else { ("Checks", "DeleteChecks") };
    let (mut merged, mut checks) = (Map::new(), Vec::new());
    for (name, spec) in specs {
        let Value::Object(fields) = spec else {
            return Err(format!("{name}: expected keys and values, such as Checks").into());
        };
        for (key, value) in
            fields.into_iter().filter(|(key, it)| fold(key) != fold(other) && !it.is_null())
        {
            let earlier = merged.iter().find(|(known, _)| fold(known) == fold(&key));
            match (value, earlier) {
                (Value::Array(listed), _) if fold(&key) == fold(wanted) => {
                    origins
                        .checks
                        .extend((0..listed.len()).map(|it| format!("{name}: {wanted}[{it}]")));
                    checks.extend(listed);
                }
                _ if fold(&key) == fold(wanted) => {
                    return Err(format!("{name}: {wanted}: expected a list").into());
                }
                (value, None) => drop(merged.insert(key, value)),
                (value, Some((_, earlier))) if value == *earlier => {}
                _ => {
                    return Err(format!(
                        "{name}: an earlier spec gives {} another value",
                        quote(&key)
                    )
                    .into());
                }
            }
        }
    }
    if checks.is_empty() {
        return Err(Problems::from(format!("there are no {wanted}")).after(origins.slips));
    }
    merged.insert("Checks".to_owned(), checks.into());
    Ok((merged.into(), origins))
}

impl Origins {
    /// Gives each problem of the merged spec the path that its author would know.
    pub fn locate(self, Problems(problems): Problems) -> Problems {
        let locate = |problem: &str| {
            let (position, rest) = problem.strip_prefix("Checks[")?.split_once(']')?;
            Some(format!("{}{rest}", self.checks.get(position.parse::<usize>().ok()?)?))
        };
        Problems(problems.into_iter().map(|it| locate(&it).unwrap_or(it)).collect())
            .after(self.slips)
    }
}
