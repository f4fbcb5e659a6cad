//! How the time to a reply grows with ten times the work, on a ready cluster.

use anyhow::Result;
use sandbox::{Operator, Sandbox};
use serde_json::Value;

use crate::results::{Figure, Findings, median};
use crate::{Bench, fleet};

pub async fn measure(bench: &Bench) -> Result<Findings> {
    let (checks, objects) = bench.pick((10, 100), (1, 10));
    let scenario = Sandbox::start(2).await?.scenario("scaling").await?;
    let operators = fleet::install(&scenario, 10 * checks, |_, operator| operator).await?;
    let all = fleet::checks(&operators);
    let manifest = |count| vec![manifest_check(&operators[0], count)];

    let mut findings = Findings::with_heading(&["Work", "Small", "Large"]);
    for (work, count, small, large) in [
        ("checks", checks, all[..checks].to_vec(), all),
        ("objects in a manifest", objects, manifest(objects), manifest(10 * objects)),
    ] {
        let mut times = Vec::new();
        for _ in 0..bench.pick(3, 1) {
            let small = bench.function.time(&scenario, &small).await?;
            times.push((small, bench.function.time(&scenario, &large).await?));
        }
        let (small, large): (Vec<f64>, Vec<f64>) = times.into_iter().unzip();
        let (small, large) = (median(small), median(large));
        let measure = format!("Time with 10 times the {work}");
        findings.figures.push(Figure::at_most(&measure, large / small, 10.0, "×", 1));
        let work = format!("{count} and {} {work}", 10 * count);
        findings.table.push(vec![work, format!("{small:.2} s"), format!("{large:.2} s")]);
    }
    Ok(findings)
}

fn manifest_check(operator: &Operator, objects: usize) -> Value {
    let document = |index| {
        let mut widget = operator.sample();
        widget["metadata"]["name"] = format!("widget-{index}").into();
        format!("---\n{widget}\n")
    };
    let mut check = operator.manifest_check();
    check["Manifest"] = (0..objects).map(document).collect::<String>().into();
    check
}
