locals {
  report = jsondecode(aws_lambda_invocation.gate.result)
}

# The default lifecycle_scope is deliberate. "CRUD" saves a failed update, so the next apply would
# pass unchecked, and it would call the function on destroy.
resource "aws_lambda_invocation" "gate" {
  function_name = var.function_name
  input         = jsonencode(local.spec)
  triggers      = local.triggers

  lifecycle {
    precondition {
      condition     = length(local.checks) > 0
      error_message = "There is nothing to wait for. Set pod_identity_associations, helm_releases, addons or checks."
    }
  }
}

check "proof" {
  assert {
    condition = local.report.Evidence == "proven"
    error_message = join("\n\n", compact([
      "The gate opened without proof. ${local.report.Summary}",
      strcontains(local.report.Summary, "[probe-forbidden]") ? "For proof, set `cluster_admin = true` in the function module, or list a kind that the webhook covers in its `probe_resources`." : "",
    ]))
  }
}
