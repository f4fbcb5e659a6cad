//! `eks-gate wait`

mod kubectl;
mod shorthand;
mod specs;

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};

use super::output::{Exit, Format, finish, note};
use super::progress::{self, Progress};
use super::target::{self, Target};
use checks::KINDS;
use client::kube::access::{ClusterAccess, InNamespace};
use engine::spec::{self, Plan, Problems, Source};
use engine::{Clock, Wait, WaitOptions};
use model::input::names::Label;

#[derive(clap::Args)]
#[command(after_help = examples())]
pub struct Arguments {
    /// A spec as YAML or JSON, or a folder of them; `-` is standard input. It may be repeated
    #[arg(short, long = "file", value_name = "FILE", required_unless_present = "words")]
    #[arg(conflicts_with_all = ["words", "Selection"])]
    files: Vec<PathBuf>,
    /// Objects as kubectl names them, or the type of one check and its FIELD=VALUE pairs
    #[arg(value_name = "KIND/NAME | TYPE FIELD=VALUE")]
    words: Vec<String>,
    /// For objects that name no namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<Label>,
    /// The whole wait, in place of the spec's Timeout [default: 10m]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    timeout: Option<String>,
    /// How long a check must stay ready, in place of the spec's StableFor
    #[arg(long, value_name = "DURATION")]
    stable_for: Option<String>,
    /// Keep waiting where a check would pass as observed
    #[arg(long)]
    require_proof: bool,
    /// Wait for the spec's DeleteChecks instead, as a Delete does
    #[arg(long, requires = "files")]
    deleting: bool,
    /// The form of the result; progress always goes to standard error
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    /// Show no progress, and no text unless the wait fails
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    selection: kubectl::Selection,
    #[command(flatten)]
    target: Target,
}

fn examples() -> String {
    let kinds = KINDS.iter().map(|it| format!("\n  eks-gate wait {} {}", it.name, it.example));
    let kinds: String = kinds.map(|line| line.trim_end().to_owned()).collect();
    format!(
        "Objects, as with kubectl:
  eks-gate wait deploy/web -n shop
  eks-gate wait certs --all -A --for=condition=Ready
  eks-gate wait pods -l app=web --for=delete

Each type of check:{kinds}

Several checks:
  eks-gate wait -f gate.yaml"
    )
}

pub async fn run(arguments: Arguments) -> Result<Exit, Problems> {
    let clock = Clock::start();
    let (plan, access, options) = if arguments.selection.applies_to(&arguments.words) {
        let request =
            arguments.selection.request(&arguments.words, arguments.timeout.as_deref())?;
        let access = arguments.in_namespace(arguments.target.access_by_flags().await?);
        let Ok(checks) = request.checks(&*access).await.inspect_err(|why| note(why)) else {
            return Ok(Exit::NotReady);
        };
        let plan = spec::read(arguments.with_flags(json!({"Checks": checks}), None), Source::Cli)?;
        let options = request.options(WaitOptions::new(&plan.properties, Duration::MAX));
        (plan, access, options)
    } else {
        let plan = arguments.plan()?;
        let access = arguments.in_namespace(arguments.target.access(&plan.properties).await?);
        let usual = WaitOptions::new(&plan.properties, Duration::MAX);
        (plan, access, WaitOptions { is_draining: arguments.deleting, ..usual })
    };
    let mut wait = Wait::new(access, plan.checks, options, clock, Vec::new());

    let mut progress = (!arguments.quiet).then(|| Progress::new(wait.labels(), clock));
    let show = |index, verdict: &_, has_changed| {
        progress.iter_mut().for_each(|it| it.show(index, verdict, has_changed));
    };
    let was_interrupted = tokio::select! {
        biased;
        () = interruption() => true,
        () = wait.run(show) => false,
    };
    drop(progress);

    let report = wait.report();
    let printed = match arguments.output {
        Format::Text if arguments.quiet && report.ready => Exit::Ready,
        Format::Text => finish(&progress::table(&report, was_interrupted)),
        Format::Json => finish(&format!("{:#}", json!(report))),
    };
    Ok(match (report.ready, was_interrupted) {
        (true, _) => printed,
        (_, true) => Exit::Interrupted,
        _ if plan.properties.is_best_effort() => printed,
        _ => Exit::NotReady,
    })
}

/// Ctrl-C, or the signal with which CI cancels a job.
async fn interruption() {
    let received = async |kind: SignalKind| match signal(kind) {
        Ok(mut signals) => signals.recv().await,
        Err(_) => std::future::pending().await,
    };
    tokio::select! {
        _ = received(SignalKind::interrupt()) => {}
        _ = received(SignalKind::terminate()) => {}
    }
}

impl Arguments {
    fn plan(&self) -> Result<Plan, Problems> {
        let timeout = self.timeout.as_deref();
        if self.files.is_empty() {
            let properties = json!({"Checks": [shorthand::check(&self.words)?]});
            return spec::read(self.with_flags(properties, timeout), Source::Cli);
        }
        let (properties, origins) = specs::merge(&self.files, self.deleting)?;
        spec::read(self.with_flags(properties, timeout), Source::Cli)
            .map_err(|it| origins.locate(it))
    }

    fn with_flags(&self, mut properties: Value, timeout: Option<&str>) -> Value {
        self.target.apply_to(&mut properties);
        target::set(&mut properties, "Timeout", timeout);
        let hold = if self.deleting { "DeleteStableFor" } else { "StableFor" };
        target::set(&mut properties, hold, self.stable_for.as_deref());
        target::set(&mut properties, "RequireProof", self.require_proof.then_some("true"));
        properties
    }

    fn in_namespace(&self, access: Rc<dyn ClusterAccess>) -> Rc<dyn ClusterAccess> {
        match &self.namespace {
            Some(namespace) => Rc::new(InNamespace { access, namespace: namespace.to_string() }),
            None => access,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_example_in_the_help_is_a_valid_check() {
        for kind in KINDS {
            let words = [kind.name].into_iter().chain(kind.example.split_whitespace());
            // A file's name stands for its text.
            let object = "manifest={apiVersion: v1, kind: Pod, metadata: {name: a}}";
            let words = words.map(|it| if it.contains('@') { object } else { it }.to_owned());
            let check = shorthand::check(&Vec::from_iter(words)).unwrap();
            let read = spec::read(json!({"ClusterName": "prod", "Checks": [check]}), Source::Cli);
            assert_eq!(read.err(), None, "{}", kind.name);
        }
    }
}
