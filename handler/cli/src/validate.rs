//! `eks-gate validate`

use std::path::{Path, PathBuf};

use crate::files;
use crate::gates::{self, Gate};
use crate::output::{Exit, finish, note};
use engine::spec::{Problems, Source};
use model::count;
use model::input::duration::Span;
use model::input::weight::Allowance;

#[derive(clap::Args)]
pub struct Arguments {
    /// Specs or CloudFormation templates, as YAML or JSON, or folders of them; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<Exit, Problems> {
    let (mut problems, mut exit) = (Problems::default(), Exit::Ready);
    for file in files::expand(&arguments.files)? {
        match validate(&file) {
            Ok(line) if exit == Exit::Ready => exit = finish(&line),
            Ok(_) => {}
            Err(Problems(found)) => found.into_iter().for_each(|problem| problems.add(problem)),
        }
    }
    problems.or(exit)
}

fn validate(file: &Path) -> Result<String, Problems> {
    let gates = gates::read(file, Source::Cli, &mut Allowance::default())?;
    let mut problems = Problems::default();
    for Gate { place, plan, is_in_template } in &gates {
        if *is_in_template && !plan.has_service_token {
            problems.add(format!("{place}: ServiceToken: missing; give the function's ARN"));
        }
        let timeout = Span(plan.properties.timeout());
        if let Some(limit) = plan.properties.service_timeout.filter(|limit| *limit < timeout) {
            note(&format!(
                "warning: {place}: ServiceTimeout is {limit}, so the wait ends before its Timeout of {timeout}"
            ));
        }
    }

    let checks = gates.iter().map(|it| it.plan.checks.len() + it.plan.delete_checks.len()).sum();
    let (all, checks) = (count(gates.len(), "gate"), count(checks, "check"));
    let skipped = match gates.iter().map(|gate| gate.plan.unresolved).sum() {
        0 => String::new(),
        some => format!("; skipped {} that only CloudFormation can resolve", count(some, "check")),
    };
    problems.or(format!("{}: valid, {all} with {checks}{skipped}", files::name(file)))
}
