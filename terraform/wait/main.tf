locals {
  checks = concat(
    [for association in var.pod_identity_associations : {
      Type           = "PodIdentity"
      Namespace      = association.namespace
      ServiceAccount = association.service_account
      RoleArn        = association.role_arn
    }],
    [for release in var.helm_releases : {
      Type      = "Operator"
      Namespace = release.namespace
      Release   = release.name
    }],
    # A list would make Terraform convert every check to one type; a tuple keeps each as written.
    [for check in var.checks : check],
  )

  report = jsondecode(aws_lambda_invocation.gate.result)
}

# The default lifecycle_scope is deliberate. "CRUD" saves a failed update, so the next apply would
# pass unchecked, and it would call the function on destroy.
resource "aws_lambda_invocation" "gate" {
  function_name = var.function_name

  input = jsonencode({
    ClusterName   = var.cluster_name
    Checks        = local.checks
    Timeout       = var.timeout
    StableFor     = var.stable_for
    RequireProof  = var.require_proof
    AssumeRoleArn = var.assume_role_arn
    ExternalId    = var.external_id
    Region        = var.cluster_region
  })

  triggers = {
    associations = jsonencode([for association in var.pod_identity_associations : association.association_id])
    revisions    = jsonencode([for release in var.helm_releases : release.metadata.revision])
    others       = jsonencode(var.triggers)
  }

  lifecycle {
    precondition {
      condition     = length(local.checks) > 0
      error_message = "There is nothing to wait for. Set pod_identity_associations, helm_releases or checks."
    }
  }
}
