output "evidence" {
  description = "proven or observed: the weakest evidence among the checks."
  value       = local.report.Evidence
}

output "summary" {
  description = "What was seen, and for an observed check how to get proof."
  value       = local.report.Summary
}

output "waited_seconds" {
  description = "How long the gate stayed shut."
  value       = local.report.WaitedSeconds
}

output "checks" {
  description = "The state, evidence and detail of each check."
  value       = local.report.Checks
}

output "outputs" {
  description = "The values that the Outputs of Resource checks found, by name."
  value       = tomap(try(local.report.Outputs, {}))
}
