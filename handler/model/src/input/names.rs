//! Names from users. Each is checked on the way in, and is still escaped wherever it is used.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use regex::Regex;

use super::{quote, written_as_text};

macro_rules! name {
    ($(#[$doc:meta])* $type:ident, $max:literal, $pattern:expr, $expected:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $type(String);

        written_as_text!($type, {"type": "string", "pattern": $pattern, "maxLength": $max});

        impl FromStr for $type {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                static SHAPE: std::sync::OnceLock<Option<Regex>> = std::sync::OnceLock::new();
                let shape = SHAPE.get_or_init(|| Regex::new($pattern).ok());
                let text = text.trim();
                if text.len() > $max {
                    Err(format!("{} is longer than {} characters", quote(text), $max))
                } else if shape.as_ref().is_some_and(|shape| shape.is_match(text)) {
                    Ok(Self(text.to_owned()))
                } else {
                    Err(format!("{} is not {}", quote(text), $expected))
                }
            }
        }

        impl Deref for $type {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

name!(
    /// A DNS label, as namespaces and Services have.
    Label, 63, "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$",
    "a valid name: use lower-case letters, digits and '-'"
);
name!(
    /// A DNS subdomain, as most objects have.
    Subdomain, 253, "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$",
    "a valid name: use lower-case letters, digits, '-' and '.'"
);
name!(
    /// The loosest name that any kind allows, such as RBAC's `system:node`.
    ObjectName, 253, r"^\.*[^./%\x00-\x1f\x7f][^/%\x00-\x1f\x7f]*$",
    "a valid name: it may not hold '/', '%' or a control character"
);
name!(Release, 253, "^[A-Za-z0-9]([-._A-Za-z0-9]*[A-Za-z0-9])?$", "a release name");
name!(Kind, 63, "^[A-Za-z][-A-Za-z0-9]*$", "a kind, such as Deployment");
name!(
    ApiVersion,
    317,
    "^([a-z0-9]([-.a-z0-9]*[a-z0-9])?/)?[a-z][-a-z0-9]*$",
    "an API version, such as v1 or apps/v1"
);
name!(
    /// A resource as kubectl names it in full: its plural, then its group.
    ResourceName, 253, r"^[a-z][-a-z0-9]*(\.[a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$",
    "a resource's plural and group, such as pods or secretstores.external-secrets.io"
);
name!(
    CrdName,
    253,
    r"^[a-z][-a-z0-9]*\.[a-z0-9]([-.a-z0-9]*[a-z0-9])?$",
    "a CRD's plural and group, such as secretstores.external-secrets.io"
);
name!(
    /// Requirements, each ending in a comma or the end. The API server has the last word.
    LabelQuery, 4096,
    r"^( *(! *[-./0-9A-Z_a-z]+|[-./0-9A-Z_a-z]+( *(==?|!=|<|>) *[-.0-9A-Z_a-z]*| +(not)?in *\([-., 0-9A-Z_a-z]*\))?) *(,|$))+$",
    "a label selector, such as app=web,tier in (a,b)"
);
name!(
    RoleArn,
    2048,
    "^arn:aws[-a-z]*:iam::[0-9]{12}:role/[!-~]+$",
    "a role's ARN, such as arn:aws:iam::111122223333:role/name"
);
name!(OutputName, 64, "^[A-Za-z0-9]+$", "a valid name for an output: use letters and digits");
name!(AddonName, 100, "^[0-9A-Za-z][-_0-9A-Za-z]*$", "an add-on's name, such as vpc-cni");
name!(
    AddonVersion,
    100,
    "^v?[0-9][-+.0-9A-Za-z]*$",
    "an add-on's version, such as v1.19.2-eksbuild.1"
);
name!(ExternalId, 1224, "^[-A-Za-z0-9_+=,.@:/]{2,}$", "an external id that STS accepts");
name!(Region, 32, "^[a-z]+(-[a-z]+)+-[0-9]+$", "a Region, such as eu-west-1");
name!(
    ClusterName,
    256,
    "^(arn:aws[-a-z]*:eks:[a-z]+(-[a-z]+)+-[0-9]+:[0-9]{12}:cluster/)?[A-Za-z0-9][-_A-Za-z0-9]*$",
    "an EKS cluster's name or ARN"
);

impl RoleArn {
    /// Without its path.
    pub fn name(&self) -> &str {
        self.rsplit('/').next().unwrap_or(self)
    }

    pub fn account(&self) -> Option<&str> {
        self.split(':').nth(4)
    }

    /// The ARN of another IAM resource in the same account.
    pub fn beside(&self, resource: &str) -> String {
        format!("{}:{resource}", self.split(":role/").next().unwrap_or(self))
    }
}

impl ClusterName {
    pub fn name(&self) -> &str {
        self.rsplit('/').next().unwrap_or(self)
    }

    /// The Region, if this is an ARN.
    pub fn region(&self) -> Option<&str> {
        self.split(':').nth(3)
    }

    /// The account, if this is an ARN.
    pub fn account(&self) -> Option<&str> {
        self.split(':').nth(4)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_place_in_a_path() {
        for text in ["..", ".", "../secrets", "a/b", "a%2Fb", "a\nb", ""] {
            assert!(text.parse::<ObjectName>().is_err(), "{text:?}");
        }
        assert!("system:node?#".parse::<ObjectName>().is_ok());
    }

    #[test]
    fn a_cluster_arn_gives_name_region_and_account() {
        let arn: ClusterName =
            "arn:aws-cn:eks:cn-north-1:111122223333:cluster/a_b".parse().unwrap();
        let parts = (arn.name(), arn.region(), arn.account());
        assert_eq!(parts, ("a_b", Some("cn-north-1"), Some("111122223333")));
        let plain: ClusterName = "prod".parse().unwrap();
        assert_eq!((plain.name(), plain.region()), ("prod", None));
    }
}
