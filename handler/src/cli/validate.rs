//! `eks-gate validate`

use std::path::PathBuf;

use super::files;
use super::output::{Exit, finish};
use crate::input::weight::Allowance;
use crate::model::count;
use crate::spec::Problems;

#[derive(clap::Args)]
pub struct Arguments {
    /// Specs or CloudFormation templates, as YAML or JSON; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<Exit, Problems> {
    let mut problems = Problems::default();
    for file in &arguments.files {
        match files::plans(file, &mut Allowance::default()) {
            Ok(plans) => {
                let checks =
                    plans.iter().map(|plan| plan.checks.len() + plan.delete_checks.len()).sum();
                let skipped = plans.iter().map(|plan| plan.unresolved).sum();
                let mut line = format!(
                    "{}: valid, {} with {}",
                    files::name(file),
                    count(plans.len(), "gate"),
                    count(checks, "check")
                );
                if skipped > 0 {
                    line += &format!(
                        "; skipped {} that only CloudFormation can resolve",
                        count(skipped, "check")
                    );
                }
                finish(&line);
            }
            Err(Problems(found)) => found.into_iter().for_each(|problem| problems.add(problem)),
        }
    }
    problems.or(Exit::Ready)
}
