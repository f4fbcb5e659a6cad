variable "cluster_name" {
  description = "An EKS cluster with access entries, and with the Pod Identity agent or Auto Mode."
  type        = string
}

variable "kubeconfig" {
  description = "Path of a kubeconfig whose current context is that cluster."
  type        = string
  default     = "~/.kube/config"
}

variable "role_arn" {
  description = "The role for external-dns. It must trust pods.eks.amazonaws.com."
  type        = string
}

variable "namespace" {
  description = "The namespace to make for external-dns."
  type        = string
  default     = "external-dns"
}

variable "gate_name" {
  description = "The name of the function and of its Kubernetes group."
  type        = string
  default     = "eks-gate"
}

variable "gate_zip" {
  description = "The zip from `make zip`."
  type        = string
  default     = "../../../dist/eks-gate-x86_64.zip"
}
