//! `eks-gate wait`

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::signal::unix::{SignalKind, signal};

use super::files;
use super::output::{Exit, Format, finish};
use super::progress::{self, Progress};
use super::target::{self, Target};
use crate::engine::{Clock, Wait, WaitOptions};
use crate::input::{fold, quote};
use crate::spec::{self, Problems, Source, template};

const EXAMPLES: &str = "\
Examples:
  eks-gate wait -f gate.yaml
  eks-gate wait operator namespace=cert-manager release=cert-manager
  eks-gate wait manifest manifest=@issuer.yaml
  eks-gate wait pod-identity namespace=dns service-account=external-dns --cluster-name prod";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A spec, as YAML or JSON; `-` is standard input
    #[arg(short, long, required_unless_present = "kind", conflicts_with = "kind")]
    file: Option<PathBuf>,
    /// The type of one check to wait for, in place of a file
    #[arg(value_name = "TYPE")]
    kind: Option<String>,
    /// That check's fields; manifest=@FILE reads a file
    #[arg(value_name = "FIELD=VALUE")]
    fields: Vec<String>,
    /// The whole wait, in place of the spec's Timeout [default: 10m]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
    /// How long a check must stay ready, in place of the spec's StableFor
    #[arg(long, value_name = "DURATION")]
    stable_for: Option<String>,
    /// Keep waiting where a check would pass as observed
    #[arg(long)]
    require_proof: bool,
    /// The form of the result; progress always goes to standard error
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    #[command(flatten)]
    target: Target,
}

pub async fn run(arguments: Arguments) -> Result<Exit, Problems> {
    let plan = spec::read(arguments.properties()?, Source::Cli)?;
    let access = arguments.target.access(&plan.properties).await?;
    let options = WaitOptions::new(&plan.properties, Duration::MAX);
    let clock = Clock::start();
    let mut wait = Wait::new(access, plan.checks, options, clock, Vec::new());

    let progress = Progress::new(wait.labels(), clock);
    let was_interrupted = tokio::select! {
        biased;
        () = interruption() => true,
        () = wait.run(|index, verdict, has_changed| progress.show(index, verdict, has_changed)) => false,
    };
    drop(progress);

    let report = wait.report();
    finish(&match arguments.output {
        Format::Text => progress::table(&report, was_interrupted),
        Format::Json => format!("{:#}", json!(report)),
    });
    Ok(match (report.ready, was_interrupted) {
        (true, _) => Exit::Ready,
        (_, true) => Exit::Interrupted,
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
    fn properties(&self) -> Result<Value, Problems> {
        let mut properties = match &self.file {
            Some(file) => only_spec(file)?,
            None => json!({"Checks": [self.shorthand()?]}),
        };
        self.target.apply_to(&mut properties);
        target::set(&mut properties, "Timeout", self.timeout.as_deref());
        target::set(&mut properties, "StableFor", self.stable_for.as_deref());
        target::set(&mut properties, "RequireProof", self.require_proof.then_some("true"));
        Ok(properties)
    }

    fn shorthand(&self) -> Result<Value, Problems> {
        let mut check = Map::from_iter([("Type".to_owned(), json!(self.kind))]);
        for field in &self.fields {
            let (key, value) = field
                .split_once('=')
                .ok_or_else(|| format!("{} is not FIELD=VALUE", quote(field)))?;
            let value = match value.strip_prefix('@') {
                Some(file) if fold(key) == "manifest" => files::text(Path::new(file))?,
                _ => value.to_owned(),
            };
            if check.insert(key.to_owned(), value.into()).is_some() {
                return Err(format!("{} is given twice", quote(key)).into());
            }
        }
        Ok(check.into())
    }
}

fn only_spec(file: &Path) -> Result<Value, Problems> {
    let name = files::name(file);
    match <[Value; 1]>::try_from(files::documents(file)?) {
        Ok([spec]) if template::gates(&spec).is_none() => Ok(spec),
        Ok(_) => Err(format!("{name}: this is a template; give the Properties of one gate").into()),
        Err(several) => {
            Err(format!("{name}: it holds {} documents; give one spec", several.len()).into())
        }
    }
}
