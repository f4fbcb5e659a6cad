//! The smallest valid objects of the built-in kinds that webhooks usually cover.

use serde_json::{Value, json};

use model::rules::kinds::GroupResource;
use model::rules::labels::Labels;

pub const NAME_PREFIX: &str = "eks-gate-probe-";
pub const CONTAINER: &str = "probe";

/// Those that are least likely to meet a policy or a quota come first.
const RESOURCES: [&str; 27] = [
    "configmaps",
    "serviceaccounts",
    "services",
    "pods",
    "deployments.apps",
    "namespaces",
    "ingresses.networking.k8s.io",
    "persistentvolumeclaims",
    "statefulsets.apps",
    "daemonsets.apps",
    "replicasets.apps",
    "jobs.batch",
    "cronjobs.batch",
    "networkpolicies.networking.k8s.io",
    "poddisruptionbudgets.policy",
    "horizontalpodautoscalers.autoscaling",
    "endpointslices.discovery.k8s.io",
    "ingressclasses.networking.k8s.io",
    "storageclasses.storage.k8s.io",
    "priorityclasses.scheduling.k8s.io",
    "runtimeclasses.node.k8s.io",
    "persistentvolumes",
    "replicationcontrollers",
    "podtemplates",
    "resourcequotas",
    "nodes",
    "customresourcedefinitions.apiextensions.k8s.io",
];

/// What marks an object as a probe, for policies to exempt.
pub fn probe_labels() -> Labels {
    Labels::from([("app.kubernetes.io/managed-by".to_owned(), "eks-gate".to_owned())])
}

pub fn resources() -> impl Iterator<Item = GroupResource> {
    RESOURCES.into_iter().map(GroupResource::named)
}

/// Pods that restricted Pod Security admits. The first asks for no resources, since a LimitRange
/// can refuse any amount; the others are for a quota, which demands some.
pub fn pod_specs() -> Vec<Value> {
    let sizes = [
        json!({}),
        json!({"cpu": "10m", "memory": "16Mi"}),
        json!({"cpu": "250m", "memory": "256Mi", "ephemeral-storage": "16Mi"}),
    ];
    let spec = |size: Value| {
        json!({
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": CONTAINER,
                "image": "eks-gate.invalid/never-pulled:1",
                "resources": {"requests": size, "limits": size},
                "securityContext": {
                    "allowPrivilegeEscalation": false,
                    "readOnlyRootFilesystem": true,
                    "capabilities": {"drop": ["ALL"]},
                },
            }],
        })
    };
    sizes.into_iter().map(spec).collect()
}

/// Objects to try in turn, without their type and name.
pub fn objects(resource: &GroupResource) -> Vec<Value> {
    let pods = pod_specs();
    let labels = json!({"app": "eks-gate-probe"});
    let template = json!({"metadata": {"labels": labels}, "spec": pods.first()});
    let job = || {
        let mut template = template.clone();
        template["spec"]["restartPolicy"] = "Never".into();
        json!({"spec": {"template": template}})
    };
    let storage = json!({"storage": "1Gi"});

    vec![match resource.plural.as_str() {
        "pods" => return pods.iter().map(|spec| json!({"spec": spec})).collect(),
        "configmaps" => json!({"data": {"probe": "true"}}),
        "services" => json!({"spec": {"ports": [{"port": 443}]}}),
        "deployments" | "statefulsets" | "daemonsets" | "replicasets" => {
            json!({"spec": {"selector": {"matchLabels": labels}, "template": template}})
        }
        "replicationcontrollers" => json!({"spec": {"template": template}}),
        "podtemplates" => json!({"template": template}),
        "jobs" => job(),
        "cronjobs" => json!({"spec": {"schedule": "0 0 1 1 *", "jobTemplate": job()}}),
        "ingresses" => json!({"spec": {"rules": [{"host": "probe.eks-gate.invalid"}]}}),
        "ingressclasses" => json!({"spec": {"controller": "eks-gate.invalid/probe"}}),
        "networkpolicies" => json!({"spec": {"podSelector": {"matchLabels": labels}}}),
        "poddisruptionbudgets" => json!({"spec": {"selector": {"matchLabels": labels}}}),
        "horizontalpodautoscalers" => json!({"spec": {
            "maxReplicas": 1,
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "eks-gate-probe"},
        }}),
        "endpointslices" => json!({"addressType": "IPv4", "endpoints": []}),
        "persistentvolumeclaims" => {
            json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": storage}}})
        }
        "persistentvolumes" => json!({"spec": {
            "accessModes": ["ReadWriteOnce"],
            "capacity": storage,
            "csi": {"driver": "eks-gate.invalid", "volumeHandle": "probe"},
        }}),
        "storageclasses" => json!({"provisioner": "eks-gate.invalid/probe"}),
        "priorityclasses" => json!({"value": 0}),
        "runtimeclasses" => json!({"handler": "probe"}),
        "customresourcedefinitions" => json!({
            "metadata": {"name": "probes.eks-gate.invalid"},
            "spec": {
                "group": "eks-gate.invalid",
                "scope": "Namespaced",
                "names": {"plural": "probes", "kind": "Probe"},
                "versions": [{
                    "name": "v1", "served": true, "storage": true,
                    "schema": {"openAPIV3Schema": {"type": "object"}},
                }],
            },
        }),
        _ => json!({}),
    }]
}
