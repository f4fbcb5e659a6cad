//! IAM policies. Parts of an ARN that a spec does not give are left as `*`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::rules::grants::Grants;
use crate::spec::Plan;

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

        let statements = match &properties.assume_role_arn {
            Some(role) => {
                own.push(allow("sts:AssumeRole", role));
                assumed.entry(role.to_string()).or_default()
            }
            None => &mut own,
        };
        statements.push(allow("eks:DescribeCluster", &format!("{prefix}:cluster/{name}")));
        if grants.associations {
            statements.push(allow(
                "eks:ListPodIdentityAssociations",
                &format!("{prefix}:cluster/{name}"),
            ));
            statements.push(allow(
                "eks:DescribePodIdentityAssociation",
                &format!("{prefix}:podidentityassociation/{name}/*"),
            ));
        }
    }
    own.push(allow("cloudformation:DescribeStacks", "arn:*:cloudformation:*:*:stack/*/*"));
    own.push(allow("lambda:InvokeFunction", &format!("arn:*:lambda:*:*:function:{function}")));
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
