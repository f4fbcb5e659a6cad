data "aws_caller_identity" "current" {}
data "aws_partition" "current" {}
data "aws_region" "current" {}

locals {
  partition = data.aws_partition.current.partition
  # The AWS provider 5 calls it `name`, and 6 warns of that and calls it `region`.
  region = split(".", data.aws_region.current.endpoint)[1]
  arn_of = {
    for service in ["cloudformation", "eks", "lambda"] :
    service => "arn:${local.partition}:${service}:${local.region}:${data.aws_caller_identity.current.account_id}"
  }

  arns = {
    stacks   = ["${local.arn_of.cloudformation}:stack/*"]
    function = ["${local.arn_of.lambda}:function:${var.name}", "${local.arn_of.lambda}:function:${var.name}:$LATEST"]
    roles    = var.assumable_role_arns
    logs     = ["${aws_cloudwatch_log_group.this.arn}:*"]
    # AWS's managed policy covers it.
    network = []
  }
  prefixes = {
    eks = local.arn_of.eks
    iam = "arn:${local.partition}:iam::${data.aws_caller_identity.current.account_id}"
  }
  statements = [for it in local.access.permissions : {
    Sid      = it.sid
    Action   = it.actions
    Resource = can(it.path) ? ["${local.prefixes[it.on]}:${replace(it.path, "{cluster}", var.cluster_name)}"] : local.arns[it.on]
  }]
}

resource "aws_lambda_function" "this" {
  # Lambda checks the role's network permissions when it creates the function.
  depends_on = [aws_iam_role_policy.this, aws_iam_role_policy_attachment.vpc]

  function_name = var.name
  description   = "Waits until the next step of an EKS deployment would succeed"
  role          = aws_iam_role.this.arn
  handler       = "bootstrap"
  runtime       = var.runtime
  architectures = [var.architecture]
  memory_size   = 512
  timeout       = 900
  tags          = var.tags

  filename          = var.filename
  source_code_hash  = var.filename == null ? null : filebase64sha256(var.filename)
  s3_bucket         = var.s3_object == null ? null : var.s3_object.bucket
  s3_key            = var.s3_object == null ? null : var.s3_object.key
  s3_object_version = var.s3_object == null ? null : var.s3_object.version_id

  logging_config {
    log_group             = aws_cloudwatch_log_group.this.name
    log_format            = "JSON"
    application_log_level = var.log_level
  }

  dynamic "environment" {
    for_each = length(var.environment) > 0 ? [var.environment] : []
    content {
      variables = environment.value
    }
  }

  dynamic "vpc_config" {
    for_each = var.vpc[*]
    content {
      subnet_ids         = vpc_config.value.subnet_ids
      security_group_ids = vpc_config.value.security_group_ids
    }
  }
}

resource "aws_cloudwatch_log_group" "this" {
  name              = "/aws/lambda/${var.name}"
  retention_in_days = var.log_retention_days
  tags              = var.tags
}

resource "aws_iam_role" "this" {
  # Role names are global, and the same function name may be in use in another Region.
  name_prefix          = "${substr(var.name, 0, 37)}-"
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags

  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "this" {
  role = aws_iam_role.this.name
  name = "eks-gate"

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      for statement in local.statements : merge(statement, { Effect = "Allow" }) if length(statement.Resource) > 0
    ]
  })
}

resource "aws_iam_role_policy_attachment" "vpc" {
  count = var.vpc == null ? 0 : 1

  role       = aws_iam_role.this.name
  policy_arn = "arn:${local.partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole"
}

resource "aws_eks_access_entry" "this" {
  cluster_name      = var.cluster_name
  principal_arn     = aws_iam_role.this.arn
  kubernetes_groups = [var.name]
  tags              = var.tags
}

resource "aws_eks_access_policy_association" "admin" {
  count = var.cluster_admin == true ? 1 : 0
  # The guard confines an administrator to dry runs too.
  depends_on = [helm_release.guard]

  cluster_name  = var.cluster_name
  principal_arn = aws_eks_access_entry.this.principal_arn
  policy_arn    = "arn:${local.partition}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"

  access_scope {
    type = "cluster"
  }
}
