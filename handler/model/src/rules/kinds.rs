//! Resources by name, and the ones that the gate never writes.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;

pub const WITHHELD_GROUPS: [&str; 3] =
    ["rbac.authorization.k8s.io", "admissionregistration.k8s.io", "apiregistration.k8s.io"];

/// A resource in any version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupResource {
    pub group: String,
    pub plural: String,
}

impl GroupResource {
    pub fn new(group: &str, plural: &str) -> Self {
        Self { group: group.to_owned(), plural: plural.to_owned() }
    }

    /// From `pods` or `secretstores.external-secrets.io`.
    pub fn named(name: &str) -> Self {
        let (plural, group) = name.split_once('.').unwrap_or((name, ""));
        Self::new(group, plural)
    }

    pub fn is_secrets(&self) -> bool {
        self.group.is_empty() && self.plural == "secrets"
    }

    /// The right to dry-run these cannot be confined: a dry-run patch returns a stored Secret,
    /// and the others could grant access or switch the confining policy off.
    pub fn is_withheld(&self) -> bool {
        self.is_secrets() || WITHHELD_GROUPS.contains(&self.group.as_str())
    }
}

impl fmt::Display for GroupResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group.as_str() {
            "" => f.write_str(&self.plural),
            group => write!(f, "{}.{group}", self.plural),
        }
    }
}

/// A resource in one version, as discovery describes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Served {
    pub resource: GroupResource,
    pub version: String,
    pub kind: String,
    pub namespaced: bool,
    pub has_status: bool,
    pub verbs: Vec<String>,
}

impl Served {
    /// The resources of a discovery document, without their subresources.
    pub fn all_in(APIResourceList { group_version, resources }: APIResourceList) -> Vec<Self> {
        let (group, version) = split_api_version(&group_version);
        let served = resources.iter().filter(|entry| !entry.name.contains('/')).map(|entry| Self {
            resource: GroupResource::new(group, &entry.name),
            version: version.to_owned(),
            kind: entry.kind.clone(),
            namespaced: entry.namespaced,
            has_status: (resources.iter())
                .any(|sub| sub.name.strip_suffix("/status") == Some(&entry.name)),
            verbs: entry.verbs.clone(),
        });
        served.collect()
    }

    pub fn api_version(&self) -> String {
        api_version(&self.resource.group, &self.version)
    }

    pub fn allows(&self, verb: &str) -> bool {
        self.verbs.iter().any(|allowed| allowed == verb)
    }

    pub fn is_namespaces(&self) -> bool {
        self.resource.group.is_empty() && self.resource.plural == "namespaces"
    }
}

pub fn api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") }
}

/// The group and the version.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// How a kind's ending turns plural, by the first row that fits. The first spelling is the usual
/// one, and the authors of CRDs also choose the second. `^` is the start of the name.
pub const PLURALS: &[(&str, &[&str])] = &[
    ("^endpoints", &["endpoints"]),
    ("^nodemetrics", &["nodes"]),
    ("^podmetrics", &["pods"]),
    ("ss", &["sses"]),
    ("s", &["ses", "s"]),
    ("ex", &["exes", "ices"]),
    ("ix", &["ixes", "ices"]),
    ("x", &["xes"]),
    ("z", &["zes"]),
    ("ch", &["ches"]),
    ("sh", &["shes"]),
    ("ity", &["ities", "ity"]),
    ("ay", &["ays"]),
    ("ey", &["eys"]),
    ("oy", &["oys"]),
    ("uy", &["uys"]),
    ("y", &["ies"]),
    ("o", &["os", "oes"]),
    ("", &["s"]),
];

/// Gatekeeper makes this group's CRDs, and names each after its kind.
pub const NAMED_AS_KIND: &str = "constraints.gatekeeper.sh";

/// The resource that a kind would have by convention, for when no cluster can be asked.
pub fn guess_resource(api_version: &str, kind: &str) -> GroupResource {
    let usual = plurals(kind).next().unwrap_or_default();
    GroupResource::new(split_api_version(api_version).0, &usual)
}

/// As `guess_resource`, with the plurals that CRDs' authors also choose. A rule for a wrong guess
/// grants nothing.
pub fn likely_resources(api_version: &str, kind: &str) -> Vec<GroupResource> {
    match split_api_version(api_version).0 {
        NAMED_AS_KIND => vec![GroupResource::new(NAMED_AS_KIND, &kind.to_lowercase())],
        group if !group.contains('.') || group.ends_with(".k8s.io") => {
            vec![guess_resource(api_version, kind)]
        }
        group => plurals(kind).map(|plural| GroupResource::new(group, &plural)).collect(),
    }
}

fn plurals(kind: &str) -> impl Iterator<Item = String> {
    let name = format!("^{}", kind.to_lowercase());
    let row =
        PLURALS.iter().find_map(|(ending, plurals)| Some((name.strip_suffix(ending)?, *plurals)));
    let (stem, plurals) = row.unwrap_or_default();
    let stem = stem.trim_start_matches('^').to_owned();
    plurals.iter().map(move |plural| format!("{stem}{plural}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_likely_plural_is_guessed() {
        for (api_version, kind, expected) in [
            ("v1", "Endpoints", &["endpoints"][..]),
            ("networking.k8s.io/v1", "Ingress", &["ingresses"]),
            ("constraints.gatekeeper.sh/v1beta1", "K8sRequiredLabels", &["k8srequiredlabels"]),
            ("metrics.k8s.io/v1beta1", "NodeMetrics", &["nodes"]),
            ("db.example/v1", "Gateway", &["gateways"]),
            ("db.example/v1", "Redis", &["redises", "redis"]),
            ("db.example/v1", "MongoDBCommunity", &["mongodbcommunities", "mongodbcommunity"]),
            ("db.example/v1", "Index", &["indexes", "indices"]),
            ("db.example/v1", "Cargo", &["cargos", "cargoes"]),
            ("db.example/v1", "NodeClass", &["nodeclasses"]),
        ] {
            let plurals = likely_resources(api_version, kind).into_iter().map(|it| it.plural);
            assert_eq!(Vec::from_iter(plurals), expected);
        }
    }
}
