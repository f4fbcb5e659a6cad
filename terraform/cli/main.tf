locals {
  # The script is constant. Every value travels in the environment, so none is ever read as code.
  script = <<-SH
    printf '%s' "$GATE_SPEC" | "$GATE_PROGRAM" wait --file - $${GATE_DELETING:+--deleting} \
      $${GATE_KUBECONFIG:+"--kubeconfig=$GATE_KUBECONFIG"} $${GATE_CONTEXT:+"--context=$GATE_CONTEXT"} \
      $${GATE_PROFILE:+"--profile=$GATE_PROFILE"}
  SH

  environment = {
    GATE_PROGRAM    = var.program
    GATE_KUBECONFIG = var.kubeconfig == null ? "" : pathexpand(var.kubeconfig)
    GATE_CONTEXT    = var.context == null ? "" : var.context
    GATE_PROFILE    = var.profile == null ? "" : var.profile
  }
}

resource "terraform_data" "gate" {
  count            = length(local.checks) > 0 ? 1 : 0
  triggers_replace = [jsonencode(local.spec), local.triggers]

  provisioner "local-exec" {
    quiet       = true
    command     = local.script
    environment = merge(local.environment, { GATE_SPEC = jsonencode(local.spec), GATE_DELETING = "" })
  }
}

# It is updated in place and never replaced, so only a destroy drains. A provisioner that runs then
# may refer to nothing but its own resource.
resource "terraform_data" "drain" {
  input = {
    script = length(var.delete_checks) > 0 ? local.script : ":"
    environment = merge(local.environment, {
      GATE_SPEC     = jsonencode(merge(local.spec, { Checks = null, DeleteChecks = var.delete_checks }))
      GATE_DELETING = "true"
    })
  }

  provisioner "local-exec" {
    when        = destroy
    on_failure  = continue
    quiet       = true
    command     = self.input.script
    environment = self.input.environment
  }

  lifecycle {
    precondition {
      condition     = length(local.checks) + length(var.delete_checks) > 0
      error_message = "There is nothing to wait for. Set pod_identity_associations, helm_releases, addons, checks or delete_checks."
    }
  }
}
