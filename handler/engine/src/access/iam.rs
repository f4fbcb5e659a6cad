//! IAM policies. Parts of an ARN that a spec does not give are left as `*`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::spec::Plan;
use model::rules::grants::{Arn, Grants, Permission};

/// What the function needs whatever its checks are.
pub const ALWAYS: &[Permission] = &[
    Permission {
        sid: "FindCluster",
        actions: &["eks:DescribeCluster"],
        on: Arn::Eks("cluster/{cluster}"),
        purpose: "The cluster's endpoint and CA",
    },
    Permission {
        sid: "RecogniseRollback",
        actions: &["cloudformation:DescribeStacks"],
        on: Arn::Stacks,
        purpose: "Telling a rollback from an update",
    },
    Permission {
        sid: "ContinueLongWaits",
        actions: &["lambda:InvokeFunction"],
        on: Arn::Function,
        purpose: "Waits longer than one invocation",
    },
    Permission {
        sid: "AssumeListedRoles",
        actions: &["sts:AssumeRole"],
        on: Arn::Roles,
        purpose: "`AssumeRoleArn`",
    },
    Permission {
        sid: "WriteLogs",
        actions: &["logs:CreateLogStream", "logs:PutLogEvents"],
        on: Arn::Logs,
        purpose: "The function's log",
    },
    Permission {
        sid: "JoinVpc",
        actions: &[
            "ec2:AssignPrivateIpAddresses",
            "ec2:CreateNetworkInterface",
            "ec2:DeleteNetworkInterface",
            "ec2:DescribeNetworkInterfaces",
            "ec2:DescribeSubnets",
            "ec2:UnassignPrivateIpAddresses",
        ],
        on: Arn::Network,
        purpose: "Running in a VPC",
    },
];

pub struct Policies {
    /// For the function, or for whoever runs the CLI.
    pub own: Value,
    /// For each `AssumeRoleArn`.
    pub assumed: BTreeMap<String, Value>,
}

/// `function` is the Lambda function's name, which is what it may invoke.
pub fn policies(plans: &[Plan], grants: &Grants, function: &str) -> Policies {
    let mut own = Vec::new();
    let mut assumed = BTreeMap::<String, Vec<Value>>::new();
    for Plan { properties, .. } in plans {
        let cluster = properties.cluster_name.as_ref();
        let account = cluster.and_then(|cluster| cluster.account()).unwrap_or("*");
        let prefix = format!("arn:*:eks:{}:{account}", properties.region().unwrap_or("*"));
        let name = cluster.map_or("*", |cluster| cluster.name());

        let role = properties.assume_role_arn.as_ref();
        for permission in ALWAYS.iter().chain(&grants.aws) {
            let resource = match (permission.on, role) {
                (Arn::Eks(path), _) => format!("{prefix}:{}", path.replace("{cluster}", name)),
                (Arn::Iam(path), _) => format!("arn:*:iam::{account}:{path}"),
                (Arn::Stacks, _) => "arn:*:cloudformation:*:*:stack/*/*".to_owned(),
                (Arn::Function, _) => format!("arn:*:lambda:*:*:function:{function}"),
                (Arn::Roles, Some(role)) => role.to_string(),
                // Logs and a network come with a deployment, of which a spec says nothing.
                (Arn::Roles, None) | (Arn::Logs | Arn::Network, _) => continue,
            };
            let statements = match (permission.on, role) {
                (Arn::Eks(_) | Arn::Iam(_), Some(role)) => {
                    assumed.entry(role.to_string()).or_default()
                }
                _ => &mut own,
            };
            // A function's own ARN may come with its version.
            let latest = (permission.on == Arn::Function).then(|| format!("{resource}:$LATEST"));
            for resource in [resource].into_iter().chain(latest) {
                statements.extend(permission.actions.iter().map(|action| allow(action, &resource)));
            }
        }
    }
    Policies {
        own: policy(own),
        assumed: assumed.into_iter().map(|(role, statements)| (role, policy(statements))).collect(),
    }
}

fn allow(action: &str, resource: &str) -> Value {
    json!({"Effect": "Allow", "Action": action, "Resource": resource})
}

fn policy(mut statements: Vec<Value>) -> Value {
    statements.sort_by_key(Value::to_string);
    statements.dedup();
    json!({"Version": "2012-10-17", "Statement": statements})
}
