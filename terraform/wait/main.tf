locals {
  checks = concat(
    [for association in var.pod_identity_associations : {
      Type           = "PodIdentity"
      Namespace      = association.namespace
      ServiceAccount = association.service_account
      RoleArn        = association.role_arn
    }],
    # `Applied` is left out unless it is asked for, since an older function would refuse it.
    [for release in var.helm_releases : merge(
      { Type = "Operator", Namespace = release.namespace, Release = release.name },
      var.releases_applied ? { Applied = true } : {},
    )],
    [for addon in var.addons : {
      Type    = "Addon"
      Name    = addon.addon_name
      Version = addon.addon_version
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
      error_message = "There is nothing to wait for. Set pod_identity_associations, helm_releases, addons or checks."
    }
  }
}
