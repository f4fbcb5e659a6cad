//! Which AWS credentials EKS's identity webhook gave to a Pod.

use k8s_openapi::api::core::v1::PodSpec;

pub const ROLE_ANNOTATION: &str = "eks.amazonaws.com/role-arn";
pub const POD_IDENTITY_VARIABLE: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";
pub const POD_IDENTITY_AUDIENCE: &str = "pods.eks.amazonaws.com";
pub const IRSA_VARIABLE: &str = "AWS_WEB_IDENTITY_TOKEN_FILE";
/// How the policy of `eks-gate enforce` begins its refusal.
pub const NOT_INJECTED: &str = "EKS did not inject";

#[derive(Clone, Debug, PartialEq)]
pub enum Credentials {
    /// The Pod would run as its node.
    None,
    PodIdentity,
    Irsa {
        role: String,
    },
}

/// Reads the probe's own container: a sidecar may bring credentials that the workload lacks.
pub fn credentials_of(pod: &PodSpec, container: &str) -> Credentials {
    let container = pod.containers.iter().find(|it| it.name == container);
    let variable = |name: &str| {
        let found = container?.env.iter().flatten().find(|variable| variable.name == name);
        found.map(|variable| variable.value.clone().unwrap_or_default())
    };
    let has_token = (pod.volumes.iter().flatten())
        .filter_map(|volume| volume.projected.as_ref()?.sources.as_ref())
        .flatten()
        .filter_map(|source| source.service_account_token.as_ref()?.audience.as_deref())
        .any(|audience| audience == POD_IDENTITY_AUDIENCE);

    // SDKs try web identity before the container endpoint, so IRSA wins where both are present.
    if let (Some(role), Some(_)) = (variable("AWS_ROLE_ARN"), variable(IRSA_VARIABLE)) {
        Credentials::Irsa { role }
    } else if has_token
        && variable(POD_IDENTITY_VARIABLE).is_some()
        && variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE").is_some()
    {
        Credentials::PodIdentity
    } else {
        Credentials::None
    }
}

pub fn runs_on_fargate(pod: &PodSpec) -> bool {
    pod.scheduler_name.as_deref() == Some("fargate-scheduler")
}

#[cfg(test)]
mod tests {
    use super::*;
    use simulation::yaml;

    const AGENT: &str = "{name: AWS_CONTAINER_CREDENTIALS_FULL_URI}, {name: AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE}";
    const IRSA: &str = "{name: AWS_ROLE_ARN, value: r}, {name: AWS_WEB_IDENTITY_TOKEN_FILE}";

    fn read(container: &str, env: &str, audience: &str) -> Credentials {
        let pod = yaml(&format!(
            "{{containers: [{{name: {container}, env: [{env}]}}],
               volumes: [{{projected: {{sources: [{{serviceAccountToken: {{audience: {audience}}}}}]}}}}]}}"
        ));
        credentials_of(&pod, "probe")
    }

    #[test]
    fn only_a_whole_injection_into_the_probes_container_counts() {
        let irsa = Credentials::Irsa { role: "r".into() };
        assert_eq!(read("probe", AGENT, POD_IDENTITY_AUDIENCE), Credentials::PodIdentity);
        assert_eq!(read("probe", AGENT, "other"), Credentials::None);
        assert_eq!(read("sidecar", AGENT, POD_IDENTITY_AUDIENCE), Credentials::None);
        assert_eq!(read("probe", "{name: AWS_REGION}", POD_IDENTITY_AUDIENCE), Credentials::None);
        assert_eq!(read("probe", IRSA, "sts.amazonaws.com"), irsa);
        assert_eq!(read("probe", &format!("{AGENT}, {IRSA}"), POD_IDENTITY_AUDIENCE), irsa);
    }
}
