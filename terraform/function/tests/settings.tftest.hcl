# The settings that the scenarios in integration/ do not apply.

mock_provider "aws" {
  mock_data "aws_partition" {
    defaults = { partition = "aws-cn" }
  }
  mock_data "aws_region" {
    defaults = { endpoint = "ec2.cn-north-1.amazonaws.com.cn" }
  }
  mock_data "aws_caller_identity" {
    defaults = { account_id = "111122223333" }
  }
  mock_resource "aws_iam_role" {
    defaults = { arn = "arn:aws-cn:iam::111122223333:role/eks-gate" }
  }
  mock_resource "aws_cloudwatch_log_group" {
    defaults = { arn = "log-group" }
  }
}
mock_provider "helm" {}
mock_provider "kubernetes" {}

variables {
  cluster_name  = "prod"
  s3_object     = { bucket = "bucket", key = "eks-gate.zip" }
  cluster_admin = false
}

run "the_role_reaches_one_cluster_and_assumes_nothing" {
  assert {
    condition = merge(flatten([
      for statement in jsondecode(aws_iam_role_policy.this.policy).Statement :
      [for action in statement.Action : { (action) = join(" ", statement.Resource) }]
      ])...) == {
      "eks:DescribeCluster"                = "arn:aws-cn:eks:cn-north-1:111122223333:cluster/prod"
      "eks:ListPodIdentityAssociations"    = "arn:aws-cn:eks:cn-north-1:111122223333:cluster/prod"
      "eks:DescribePodIdentityAssociation" = "arn:aws-cn:eks:cn-north-1:111122223333:podidentityassociation/prod/*"
      "eks:DescribeAddon"                  = "arn:aws-cn:eks:cn-north-1:111122223333:addon/prod/*/*"
      "iam:GetRole"                        = "arn:aws-cn:iam::111122223333:role/*"
      "iam:GetOpenIDConnectProvider"       = "arn:aws-cn:iam::111122223333:oidc-provider/*"
      "cloudformation:DescribeStacks"      = "arn:aws-cn:cloudformation:cn-north-1:111122223333:stack/*"
      "lambda:InvokeFunction"              = "arn:aws-cn:lambda:cn-north-1:111122223333:function:eks-gate arn:aws-cn:lambda:cn-north-1:111122223333:function:eks-gate:$LATEST"
      "logs:CreateLogStream"               = "log-group:*"
      "logs:PutLogEvents"                  = "log-group:*"
    }
    error_message = "The policy is ${aws_iam_role_policy.this.policy}"
  }

  assert {
    condition     = length(aws_lambda_function.this.vpc_config) + length(aws_iam_role_policy_attachment.vpc) == 0
    error_message = "Nothing asked for a VPC."
  }
}

run "a_vpc_and_roles_to_assume" {
  variables {
    vpc                 = { subnet_ids = ["subnet-0a"], security_group_ids = ["sg-0b"] }
    assumable_role_arns = ["arn:aws-cn:iam::444455556666:role/gate"]
  }

  assert {
    condition = [
      for statement in jsondecode(aws_iam_role_policy.this.policy).Statement :
      statement.Resource if contains(statement.Action, "sts:AssumeRole")
    ] == [["arn:aws-cn:iam::444455556666:role/gate"]]
    error_message = "The policy is ${aws_iam_role_policy.this.policy}"
  }

  assert {
    condition     = one(aws_lambda_function.this.vpc_config).subnet_ids == toset(["subnet-0a"]) && length(aws_iam_role_policy_attachment.vpc) == 1
    error_message = "The function needs the subnets, and the right to use them."
  }
}

run "pod_identity_alone_reads_only_the_agent" {
  variables {
    allow_operators = false
  }

  assert {
    condition     = toset(flatten([for rule in kubernetes_cluster_role_v1.this.rule : rule.resources if rule.resources != null])) == toset(["daemonsets", "events", "pods"])
    error_message = "The rules are ${jsonencode(kubernetes_cluster_role_v1.this.rule)}"
  }
}

run "operators_alone_write_nothing" {
  variables {
    allow_pod_identity = false
  }

  assert {
    condition     = toset(flatten(kubernetes_cluster_role_v1.this.rule[*].verbs)) == toset(["get", "list", "watch"])
    error_message = "The rules are ${jsonencode(kubernetes_cluster_role_v1.this.rule)}"
  }
}

run "no_switch_grants_nothing" {
  variables {
    allow_operators    = false
    allow_pod_identity = false
  }

  assert {
    condition     = length(kubernetes_cluster_role_v1.this.rule) == 0
    error_message = "The rules are ${jsonencode(kubernetes_cluster_role_v1.this.rule)}"
  }
}

run "wildcards_are_refused" {
  command = plan

  variables {
    assumable_role_arns = ["arn:aws-cn:iam::444455556666:role/*"]
    probe_resources     = ["*.apps"]
  }

  expect_failures = [var.assumable_role_arns, var.probe_resources]
}

run "secrets_are_never_probed" {
  command = plan

  variables {
    probe_resources = ["secrets"]
  }

  expect_failures = [var.probe_resources]
}

run "rbac_is_never_probed" {
  command = plan

  variables {
    probe_resources = ["roles.rbac.authorization.k8s.io"]
  }

  expect_failures = [var.probe_resources]
}

run "the_code_is_required" {
  command = plan

  variables {
    s3_object = null
  }

  expect_failures = [var.filename]
}

run "a_choice_of_access_is_required" {
  command = plan

  variables {
    cluster_admin = null
  }

  expect_failures = [var.cluster_admin]
}

run "probe_resources_is_a_choice" {
  variables {
    cluster_admin   = null
    probe_resources = ["issuers.cert-manager.io"]
  }

  assert {
    condition     = contains(flatten(kubernetes_cluster_role_v1.this.rule[*].resources), "issuers") && length(aws_eks_access_policy_association.admin) == 0
    error_message = "The function needs the rule, and no more."
  }
}

run "derived_access_is_a_choice" {
  variables {
    cluster_admin = null
    derived_access = {
      Kubernetes = [{ kind = "ClusterRole", metadata = {}, rules = [{ apiGroups = [""], resources = ["configmaps"], verbs = ["get"] }] }]
    }
  }

  assert {
    condition     = contains(flatten(kubernetes_cluster_role_v1.this.rule[*].resources), "configmaps") && length(aws_eks_access_policy_association.admin) == 0
    error_message = "The function needs the rule, and no more."
  }
}

run "the_environment_is_passed_on" {
  variables {
    environment = { HTTPS_PROXY = "http://proxy.example:3128" }
  }

  assert {
    condition     = one(aws_lambda_function.this.environment).variables.HTTPS_PROXY == "http://proxy.example:3128"
    error_message = "The function has no proxy."
  }

  assert {
    condition     = length(aws_eks_access_policy_association.admin) == 0
    error_message = "The function is an administrator unasked."
  }
}
