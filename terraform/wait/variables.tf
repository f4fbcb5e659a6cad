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
