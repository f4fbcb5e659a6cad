//! A cold start on a ready cluster, beside the least that a Python function would do.

use std::time::Instant;

use anyhow::Result;
use sandbox::support::programs::python;
use sandbox::{Sandbox, Scenario};
use serde_json::json;

use crate::Bench;
use crate::results::{Bars, Figure, Findings, median};

const ONE_CALL: &str = "import sys, boto3; boto3.client('eks').describe_cluster(name=sys.argv[1])";

pub async fn measure(bench: &Bench) -> Result<Findings> {
    let scenario = Sandbox::start(2).await?.scenario("start").await?;
    let operator = scenario.operator("widgets").install().await?;
    let resource = json!({
        "Type": "Resource", "ApiVersion": "apps/v1", "Kind": "Deployment",
        "Namespace": scenario.namespace, "Name": operator.service_name(),
    });
    let other = scenario.sandbox.scenario("start").await?;
    let checks = [
        ("Resource", bench.function.confine(&scenario, &[resource]).await?),
        ("Webhook", bench.function.confine(&other, &[operator.webhook_check()]).await?),
    ];

    let mut rounds = Vec::new();
    for _ in 0..=bench.rounds(11) {
        let mut round = vec![time_python(&scenario).await?];
        for (_, gate) in &checks {
            round.push(gate.time().await?);
        }
        rounds.push(round);
    }
    // The first round fills the page cache, and Python's cache of bytecode.
    let column = |index: usize| median(rounds[1..].iter().map(|round| round[index]));

    let mut findings = Findings::with_heading(&["Program", "Start to reply"]);
    let peer = ("Python with boto3, one EKS call".to_owned(), column(0));
    let mut gate = Vec::new();
    for (index, (kind, _)) in checks.iter().enumerate() {
        let seconds = column(index + 1);
        let measure =
            format!("Start to reply, `{kind}` check, against Python's start and one call");
        findings.figures.push(Figure::at_most(&measure, seconds / peer.1, 0.5, "×", 2));
        gate.push((format!("eks-gate, {kind} check"), seconds));
    }
    for (program, seconds) in gate.iter().chain([&peer]) {
        findings.table.push(vec![program.clone(), format!("{:.0} ms", 1000.0 * seconds)]);
    }
    findings.bars = Some(Bars { title: "From process start to reply".into(), gate, peer });
    Ok(findings)
}

/// Until the call has returned, since a function does not pay for the interpreter's exit.
async fn time_python(scenario: &Scenario) -> Result<f64> {
    let script = format!("{ONE_CALL}; print('done', flush=True)");
    let command = scenario.command(python()?).args(["-c", &script, &scenario.aws.cluster_name()]);
    let began = Instant::now();
    let running = command.start()?;
    let stdout = running.stdout.clone();
    let printed = async { stdout.wait_for("done").await.map(|()| began.elapsed()) };
    let ended = async {
        let output = running.finish().await?;
        anyhow::ensure!(output.code == Some(0), "Python failed: {}", output.stderr);
        Ok(())
    };
    Ok(tokio::try_join!(printed, ended)?.0.as_secs_f64())
}
