output "function_name" {
  description = "For the wait module. What refers to it comes after the function's access to the cluster."
  value       = aws_lambda_function.this.function_name
  depends_on  = [aws_eks_access_entry.this, aws_eks_access_policy_association.admin, kubernetes_cluster_role_binding_v1.this, kubernetes_role_binding_v1.this]
}

output "function_arn" {
  description = "The function's ARN, which is also a ServiceToken for CloudFormation."
  value       = aws_lambda_function.this.arn
  depends_on  = [aws_eks_access_entry.this, aws_eks_access_policy_association.admin, kubernetes_cluster_role_binding_v1.this, kubernetes_role_binding_v1.this]
}

output "role_arn" {
  description = "The function's role, for the trust policy of a role that it assumes."
  value       = aws_iam_role.this.arn
}
