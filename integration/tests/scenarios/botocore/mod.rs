//! Real botocore, as a second opinion on the gate's tokens and on the AWS stand-ins.

use sandbox::support::programs::python;
use sandbox::{Command, Result, Scenario};
use serde_json::Value;

/// A call under the function's role. Its output is the result, or `{"Error": code}`.
pub fn call(
    scenario: &Scenario,
    service: &str,
    operation: &str,
    parameters: Value,
) -> Result<Command> {
    Ok(scenario.command(python()?).args([
        "-c",
        include_str!("call.py"),
        service,
        operation,
        &parameters.to_string(),
    ]))
}

/// Prints a token. The arguments are the cluster, the Region, `X-Amz-Expires` and, unless it is now, `X-Amz-Date`.
pub fn mint_token(scenario: &Scenario, arguments: &[&str]) -> Result<Command> {
    // Where awscrt is installed, botocore would sign with that instead, by another clock.
    let python = scenario.command(python()?).env("BOTO_DISABLE_CRT", "true");
    Ok(python.args(["-c", include_str!("mint_token.py")]).args(arguments))
}
