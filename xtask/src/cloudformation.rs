//! The provider stack's IAM statements, and the same stack for SAM.

use model::rules::grants::{Arn, Permission};

use crate::needs::permissions;

/// provider.yaml, but that SAM builds and uploads the code. Each edit replaces the lines from one that begins so up to another.
pub fn sam(provider: &str) -> String {
    let edits = [
        (
            "Description: The eks-gate",
            "Description: The eks-gate",
            "Transform: AWS::Serverless-2016-10-31\n",
        ),
        (
            "# sam.yaml is",
            "\nParameters:",
            "# Generated from provider.yaml by `make docs`. Do not edit.\n",
        ),
        ("  CodeBucket:", "  Architecture:", ""),
        (
            "    Type: AWS::Lambda::Function",
            "      cfn-lint:",
            "    Type: AWS::Serverless::Function\n    Metadata:\n      BuildMethod: rust-cargolambda\n      BuildProperties:\n        Binary: bootstrap\n",
        ),
        ("      Code:", "      Handler:", "      CodeUri: ../handler/lambda\n"),
    ];
    edits.into_iter().fold(provider.to_owned(), |mut template, (from, until, text)| {
        let start = template.find(from).expect(from);
        let end = start + template[start..].find(until).expect(until);
        template.replace_range(start..end, text);
        template
    })
}

pub fn statements() -> String {
    let arn = |service: &str, path: &str| {
        format!(
            "!Sub arn:${{AWS::Partition}}:{service}:${{AWS::Region}}:${{AWS::AccountId}}:{path}"
        )
    };
    let statement = |Permission { sid, actions, on, .. }| {
        let resource = match on {
            Arn::Eks(path) => arn("eks", &path.replace("{cluster}", "${ClusterName}")),
            Arn::Iam(path) => arn("iam", path).replace("${AWS::Region}", ""),
            Arn::Stacks => arn("cloudformation", "stack/*"),
            Arn::Function => {
                let own = arn("lambda", "function:${AWS::StackName}");
                format!("\n    - {own}\n    - {own}:$LATEST")
            }
            Arn::Roles => r#"!Split [",", !Ref AssumableRoleArns]"#.to_owned(),
            Arn::Logs => "!GetAtt LogGroup.Arn".to_owned(),
            // The templates attach AWS's managed policy.
            Arn::Network => return None,
        };
        let actions = actions.join(", ");
        let item =
            format!("- Sid: {sid}\n  Effect: Allow\n  Action: [{actions}]\n  Resource: {resource}")
                .replace(": \n", ":\n");
        Some(match on {
            Arn::Roles => {
                format!("- !If\n- AssumesRoles\n{item}\n- !Ref AWS::NoValue").replace('\n', "\n  ")
            }
            _ => item,
        })
    };
    permissions().into_iter().filter_map(statement).collect::<Vec<_>>().join("\n")
}
