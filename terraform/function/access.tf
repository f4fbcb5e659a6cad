locals {
  # The rules, the policy and the IAM actions, as the function's own code states them.
  access = jsondecode(file("${path.module}/access.generated.json"))

  allowed_checks = compact([var.allow_operators ? "Operator" : "", var.allow_pod_identity ? "PodIdentity" : ""])

  probe_rules = [
    for parts in [for resource in coalesce(var.probe_resources, []) : regex("^([^.]+)\\.?(.*)$", resource)] :
    { apiGroups = [parts[1]], resources = [parts[0]], verbs = local.access.probe_verbs }
  ]

  derived_documents = var.derived_access == null ? [] : var.derived_access.Kubernetes

  cluster_rules = flatten([
    local.access.rules[join("+", local.allowed_checks)],
    local.probe_rules,
    [for document in local.derived_documents : document.rules if document.kind == "ClusterRole"],
  ])

  rules_by_namespace = {
    for document in local.derived_documents : document.metadata.namespace => document.rules if document.kind == "Role"
  }
}

# A dry run takes the verb of the real write, so an admission policy refuses the real ones. It is a
# chart because the Kubernetes provider has no resource for the policy's binding, and
# kubernetes_manifest would need the cluster to exist at plan time.
resource "helm_release" "guard" {
  name      = "${var.name}-guard"
  namespace = "kube-system"
  chart     = "${path.module}/guard"
  values    = [replace(jsonencode({ documents = local.access.confinement }), "{name}", var.name)]
}

resource "kubernetes_cluster_role_v1" "this" {
  metadata {
    name = var.name
  }

  dynamic "rule" {
    for_each = local.cluster_rules
    content {
      api_groups        = try(rule.value.apiGroups, null)
      resources         = try(rule.value.resources, null)
      resource_names    = try(rule.value.resourceNames, null)
      non_resource_urls = try(rule.value.nonResourceURLs, null)
      verbs             = rule.value.verbs
    }
  }
}

resource "kubernetes_cluster_role_binding_v1" "this" {
  # The guard comes before the first permission, and goes after the last.
  depends_on = [helm_release.guard]

  metadata {
    name = var.name
  }

  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "ClusterRole"
    name      = kubernetes_cluster_role_v1.this.metadata[0].name
  }

  subject {
    api_group = "rbac.authorization.k8s.io"
    kind      = "Group"
    name      = var.name
  }
}

resource "kubernetes_role_v1" "this" {
  for_each = local.rules_by_namespace

  metadata {
    namespace = each.key
    name      = var.name
  }

  dynamic "rule" {
    for_each = each.value
    content {
      api_groups     = rule.value.apiGroups
      resources      = rule.value.resources
      resource_names = rule.value.resourceNames
      verbs          = rule.value.verbs
    }
  }
}

resource "kubernetes_role_binding_v1" "this" {
  for_each   = local.rules_by_namespace
  depends_on = [helm_release.guard]

  metadata {
    namespace = each.key
    name      = var.name
  }

  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "Role"
    name      = kubernetes_role_v1.this[each.key].metadata[0].name
  }

  subject {
    api_group = "rbac.authorization.k8s.io"
    kind      = "Group"
    name      = var.name
  }
}
