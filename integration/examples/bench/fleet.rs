//! Many operators in one cluster, and a check for each.

use std::ops::Range;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use sandbox::{Operator, OperatorBuilder, Scenario};
use serde_json::Value;

/// Installs `count` operators, each with its own Deployment, Service, CRD and webhook.
pub async fn install<'a>(
    scenario: &'a Scenario,
    count: usize,
    vary: impl Fn(usize, OperatorBuilder<'a>) -> OperatorBuilder<'a>,
) -> Result<Vec<Operator<'a>>> {
    let install = |index| vary(index, scenario.operator(&format!("op{index}"))).install();
    stream::iter(0..count).map(install).buffered(10).try_collect().await
}

/// Of every five, two `Webhook` checks, two `Operator` and one `Manifest`: the kinds that cost the most.
pub fn checks(operators: &[Operator]) -> Vec<Value> {
    let check = |(index, operator): (usize, &Operator)| match index % 5 {
        0 | 3 => operator.webhook_check(),
        1 | 4 => operator.operator_check(),
        // The log names a check by its object, so each needs a name of its own.
        _ => manifest(operator.manifest_check(), operator.sample(), index..index + 1),
    };
    operators.iter().enumerate().map(check).collect()
}

/// `check`, with a copy of `object` named for each of `indices` as its manifest.
pub fn manifest(mut check: Value, mut object: Value, indices: Range<usize>) -> Value {
    let document = |index| {
        object["metadata"]["name"] = format!("object-{index}").into();
        format!("---\n{object}\n")
    };
    check["Manifest"] = indices.map(document).collect::<String>().into();
    check
}
