variable "cluster_name" {
  description = "Name or ARN of an EKS cluster, which is then entered with your AWS credentials. Without it, the kubeconfig is used."
  type        = string
  default     = null
}

variable "kubeconfig" {
  description = "Path of a kubeconfig; by default the one that kubectl would use."
  type        = string
  default     = null
}

variable "context" {
  description = "A context of the kubeconfig."
  type        = string
  default     = null
}

variable "profile" {
  description = "An AWS profile. The aws provider's own settings do not reach the CLI."
  type        = string
  default     = null
}

variable "delete_checks" {
  description = "Checks to wait for on destroy, before whatever this module depends on goes. They never fail the destroy."
  type        = any
  default     = []
  nullable    = false

  validation {
    condition     = can([for check in concat(var.delete_checks) : keys(check)])
    error_message = "delete_checks must be a list of objects."
  }
}

variable "program" {
  description = "The eks-gate CLI, as a path or as a name on PATH."
  type        = string
  default     = "eks-gate"
  nullable    = false
}
