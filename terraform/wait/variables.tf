variable "function_name" {
  description = "Name or ARN of the eks-gate function."
  type        = string
  nullable    = false
}

variable "cluster_name" {
  description = "Name or ARN of the EKS cluster."
  type        = string
  nullable    = false
}

variable "pod_identity_associations" {
  description = "aws_eks_pod_identity_association resources; one with for_each goes in as it is. Each must inject its credentials."
  type = map(object({
    namespace       = string
    service_account = string
    role_arn        = optional(string)
    association_id  = optional(string)
  }))
  default  = {}
  nullable = false
}

variable "helm_releases" {
  description = "helm_release resources of the Helm provider 3. Each must have rolled out, and its webhooks must answer."
  type = list(object({
    name      = string
    namespace = string
    metadata  = object({ revision = number })
  }))
  default  = []
  nullable = false
}

variable "releases_applied" {
  description = "The helm_releases are applied in full, so a workload that is not there is not waited for. It needs a function that knows Applied."
  type        = bool
  default     = false
  nullable    = false
}

variable "addons" {
  description = "aws_eks_addon resources. Each must be ACTIVE at its version, with no health issue."
  type = list(object({
    addon_name    = string
    addon_version = optional(string)
  }))
  default  = []
  nullable = false
}

variable "checks" {
  description = "Further checks, such as [{ type = \"Crd\", name = \"certificates.cert-manager.io\" }]."
  type        = any
  default     = []
  nullable    = false

  validation {
    condition     = can([for check in concat(var.checks) : keys(check)])
    error_message = "checks must be a list of objects."
  }
}

variable "triggers" {
  description = "Further values whose change runs the gate again."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "timeout" {
  description = "The whole wait; 10m by default. It must fit in one invocation, which lasts 15 minutes at most."
  type        = string
  default     = null
}

variable "stable_for" {
  description = "How long each check must stay ready; 2s by default, and 5s for identity checks."
  type        = string
  default     = null
}

variable "require_proof" {
  description = "Keep waiting where a check would pass as observed."
  type        = bool
  default     = null
}

variable "assume_role_arn" {
  description = "A role for the function to assume. It must be among the function's assumable_role_arns."
  type        = string
  default     = null
}

variable "external_id" {
  description = "The external id that assume_role_arn asks for."
  type        = string
  default     = null
}

variable "cluster_region" {
  description = "The cluster's Region, if it is not the function's."
  type        = string
  default     = null
}
