variable "cluster_name" {
  description = "The EKS cluster, in the AWS provider's account and Region. Its authentication mode must allow access entries."
  type        = string
  nullable    = false
}

variable "name" {
  description = "The name of the function, of its Kubernetes group and of its objects in the cluster."
  type        = string
  default     = "eks-gate"
  nullable    = false

  validation {
    condition     = can(regex("^[a-z0-9]([a-z0-9-]{0,45}[a-z0-9])?$", var.name))
    error_message = "name must be at most 47 lower-case letters, digits and inner dashes."
  }
}

variable "filename" {
  description = "Path of the function's zip. Give this or s3_object."
  type        = string
  default     = null

  validation {
    condition     = (var.filename == null) != (var.s3_object == null)
    error_message = "Give either filename or s3_object."
  }
}

variable "s3_object" {
  description = "The zip in S3, in the function's Region."
  type        = object({ bucket = string, key = string, version_id = optional(string) })
  default     = null
}

variable "architecture" {
  description = "The one that the zip was built for."
  type        = string
  default     = "x86_64"
  nullable    = false

  validation {
    condition     = contains(["x86_64", "arm64"], var.architecture)
    error_message = "architecture must be x86_64 or arm64."
  }
}

variable "runtime" {
  description = "The same zip runs on both provided.al2 and provided.al2023."
  type        = string
  default     = "provided.al2"
  nullable    = false

  validation {
    condition     = contains(["provided.al2", "provided.al2023"], var.runtime)
    error_message = "runtime must be provided.al2 or provided.al2023."
  }
}

variable "cluster_admin" {
  description = "Attach AmazonEKSClusterAdminPolicy, so that every check can be proven with no list of rules. Give this, probe_resources or derived_access."
  type        = bool
  default     = null

  validation {
    condition     = var.cluster_admin != null || var.probe_resources != null || var.derived_access != null
    error_message = <<-EOT
      Choose the function's access to the cluster. Set one of these:

      cluster_admin = true proves every check, and makes the function's role an administrator.

      probe_resources or derived_access proves the webhooks and checks that it covers, with least privilege.

      cluster_admin = false proves Pod Identity, but can miss a webhook's dead port or wrong CA. A function that was deployed with no choice keeps its access with this.
    EOT
  }
}

variable "allow_pod_identity" {
  description = "Grant what PodIdentity checks need, and so the wait module's pod_identity_associations."
  type        = bool
  default     = true
  nullable    = false
}

variable "allow_operators" {
  description = "Grant the reads that Operator and Webhook checks need, and so the wait module's helm_releases."
  type        = bool
  default     = true
  nullable    = false
}

variable "probe_resources" {
  description = "Resources that the gate may dry-run to prove a webhook, such as secretstores.external-secrets.io. A webhook that covers none of them passes as observed."
  type        = list(string)
  default     = null

  validation {
    condition     = alltrue([for resource in coalesce(var.probe_resources, []) : can(regex("^[a-z0-9][a-z0-9.-]*$", resource))])
    error_message = "probe_resources must be plural.group names, without wildcards or subresources."
  }

  validation {
    condition     = !anytrue([for resource in coalesce(var.probe_resources, []) : can(regex(local.access.withheld, resource))])
    error_message = "Secrets, RBAC, APIServices and admission configuration cannot be probed safely."
  }
}

variable "derived_access" {
  description = "The decoded output of `eks-gate access --output json`, for any other checks. Its roles' rules are granted too."
  type = object({
    Kubernetes = list(object({
      kind     = string
      metadata = object({ namespace = optional(string) })
      rules = optional(list(object({
        apiGroups       = optional(list(string))
        resources       = optional(list(string))
        resourceNames   = optional(list(string))
        nonResourceURLs = optional(list(string))
        verbs           = list(string)
      })))
    }))
  })
  default = null
}

variable "assumable_role_arns" {
  description = "The roles that a gate may name as assume_role_arn."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for arn in var.assumable_role_arns : can(regex("^arn:[a-z-]+:iam::\\d{12}:role/[^*?]+$", arn))])
    error_message = "assumable_role_arns must be role ARNs without wildcards."
  }
}

variable "vpc" {
  description = "Private subnets, and security groups that the cluster admits on port 443, for a cluster whose endpoint is not open to the internet."
  type        = object({ subnet_ids = list(string), security_group_ids = list(string) })
  default     = null
}

variable "environment" {
  description = "The function's environment variables, such as HTTPS_PROXY."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "log_level" {
  description = "DEBUG, INFO, WARN or ERROR."
  type        = string
  default     = "INFO"
  nullable    = false
}

variable "log_retention_days" {
  description = "How long CloudWatch keeps the function's log."
  type        = number
  default     = 30
  nullable    = false
}

variable "permissions_boundary" {
  description = "ARN of a permissions boundary for the function's role."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for the AWS resources."
  type        = map(string)
  default     = {}
  nullable    = false
}
