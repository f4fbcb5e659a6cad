//! Many operators in one cluster, and a check for each.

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
        _ => {
            // The log names a check by its object, so each needs a name of its own.
            let (mut check, mut widget) = (operator.manifest_check(), operator.sample());
            widget["metadata"]["name"] = format!("sample-{index}").into();
            check["Manifest"] = widget.to_string().into();
            check
        }
    };
    operators.iter().enumerate().map(check).collect()
}
