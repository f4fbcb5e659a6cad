//! JSON lines on standard output.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use engine::{CheckReport, Wait};
use model::{Verdict, redact};

pub fn start() {
    let wanted =
        ["AWS_LAMBDA_LOG_LEVEL", "RUST_LOG"].into_iter().find_map(|name| std::env::var(name).ok());
    let level =
        wanted.and_then(|wanted| wanted.rsplit('=').next()?.parse().ok()).unwrap_or(Level::INFO);
    // Libraries stay silent at every level: between them they log events, tokens and bodies whole.
    let only_ours = Targets::new()
        .with_targets([env!("CARGO_CRATE_NAME"), "eks_gate"].map(|ours| (ours, level)));
    let lines = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_target(false)
        .with_span_list(false);
    tracing_subscriber::registry().with(lines).with(only_ours).init();

    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(detail = redact::for_display(&panic.to_string()), "panicked");
    }));
}

/// Runs the wait, with a line for each change of state.
pub async fn run_logged(wait: &mut Wait) {
    let labels: Vec<String> = wait.labels().map(str::to_owned).collect();
    wait.run(|index, verdict, has_changed| {
        if has_changed {
            check_changed(&labels[index], verdict);
        }
    })
    .await;
}

fn check_changed(label: &str, verdict: &Verdict) {
    let CheckReport { check, state, evidence, finding, detail } = CheckReport::new(label, verdict);
    let (evidence, finding) = (evidence.map(|e| e.to_string()), finding.map(|cause| cause.name()));
    tracing::info!(check, state, evidence, finding, detail, "check changed");
}
