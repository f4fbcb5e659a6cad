//! The sandbox itself: its stand-ins are as strict as AWS, and it leaves nothing behind.

use std::time::Duration;

use anyhow::ensure;
use sandbox::aws::Role;
use sandbox::cluster::kubeconfig;
use sandbox::{ApiError, Command, Fault, Identity, Kube, Result, Scenario, eventually};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::botocore;

async fn call(
    scenario: &Scenario,
    service: &str,
    operation: &str,
    parameters: Value,
) -> Result<Value> {
    botocore::call(scenario, service, operation, parameters)?.succeed().await?.json()
}

#[tokio::test]
async fn eks_and_cloudformation_answer_botocore_and_check_its_signature() -> Result<()> {
    let scenario = Scenario::new("botocore").await?;
    let aws = &scenario.aws;
    aws.set_page_size(1);
    aws.associate("a", "first", "role");
    aws.associate("b", "second", "role");
    aws.set_stack_status("UPDATE_ROLLBACK_IN_PROGRESS");

    let list =
        call(&scenario, "eks", "list_pod_identity_associations", json!({"clusterName": "prod"}))
            .await?;
    assert_eq!(list["associations"][1]["serviceAccount"], "second");
    assert_eq!(aws.calls_to("eks:ListPodIdentityAssociations").len(), 2);

    let stacks =
        call(&scenario, "cloudformation", "describe_stacks", json!({"StackName": aws.stack_id()}))
            .await?;
    assert_eq!(stacks["Stacks"][0]["StackStatus"], "UPDATE_ROLLBACK_IN_PROGRESS");

    let describe = botocore::call(&scenario, "eks", "describe_cluster", json!({"name": "prod"}))?;
    let refused = describe.env("AWS_SECRET_ACCESS_KEY", "wrong").succeed().await?.json()?;
    assert_eq!(refused["Error"], "InvalidSignatureException");
    Ok(())
}

#[tokio::test]
async fn sts_demands_the_external_id_and_a_policy_limits_its_role() -> Result<()> {
    let scenario = Scenario::new("sts").await?;
    let (aws, arn) = (&scenario.aws, scenario.aws.role_arn("deployer"));
    let trusts = vec![aws.arn("iam", "root")];
    aws.add_role(Role {
        arn: arn.clone(),
        trusts,
        external_id: Some("tenant".into()),
        ..Role::default()
    });
    let assume = |id| {
        call(
            &scenario,
            "sts",
            "assume_role",
            json!({"RoleArn": arn, "RoleSessionName": "test", "ExternalId": id}),
        )
    };

    assert_eq!(assume("other").await?["Error"], "AccessDenied");
    assert!(assume("tenant").await?["Credentials"]["SessionToken"].is_string());

    aws.set_policy(
        &aws.function_role(),
        json!({"Statement": {"Effect": "Allow", "Action": "eks:*", "Resource": "*"}}),
    );
    assert_eq!(assume("tenant").await?["Error"], "AccessDenied");
    Ok(())
}

#[tokio::test]
async fn sts_needs_no_policy_of_a_role_that_is_trusted_by_name_in_its_own_account() -> Result<()> {
    let scenario = Scenario::new("sts-trust").await?;
    let aws = &scenario.aws;
    aws.set_policy(&aws.function_role(), json!({"Statement": []}));

    for (arn, trusted, error) in [
        (aws.role_arn("near"), aws.function_role(), None),
        (aws.role_arn("wary"), aws.role_arn("another"), Some("AccessDenied")),
        ("arn:aws:iam::222222222222:role/far".into(), aws.function_role(), Some("AccessDenied")),
    ] {
        aws.add_role(Role { arn: arn.clone(), trusts: vec![trusted], ..Role::default() });
        let request = json!({"RoleArn": arn, "RoleSessionName": "test"});
        let answer = call(&scenario, "sts", "assume_role", request).await?;
        assert_eq!(answer["Error"].as_str(), error, "{arn}");
    }
    Ok(())
}

#[tokio::test]
async fn a_session_policy_is_checked_and_limits_its_session() -> Result<()> {
    let scenario = Scenario::new("sts-session").await?;
    let arn = crate::common::only_through_a_role(&scenario, Role::default());
    let assume = |statements: Value| {
        let policy = json!({"Version": "2012-10-17", "Statement": statements}).to_string();
        let request = json!({"RoleArn": arn, "RoleSessionName": "test", "Policy": policy});
        call(&scenario, "sts", "assume_role", request)
    };
    assert_eq!(assume(json!([])).await?["Error"], "MalformedPolicyDocument");

    let session = assume(json!([{"Effect": "Allow", "Action": "s3:*", "Resource": "*"}])).await?;
    let key = |name: &str| session["Credentials"][name].as_str().unwrap();
    let describe = botocore::call(&scenario, "eks", "describe_cluster", json!({"name": "prod"}))?
        .env("AWS_ACCESS_KEY_ID", key("AccessKeyId"))
        .env("AWS_SECRET_ACCESS_KEY", key("SecretAccessKey"))
        .env("AWS_SESSION_TOKEN", key("SessionToken"));
    assert_eq!(describe.succeed().await?.json()?["Error"], "AccessDeniedException");
    Ok(())
}

#[tokio::test]
async fn invoke_reaches_the_function_and_reports_its_crash() -> Result<()> {
    let scenario = Scenario::new("invoke").await?;
    let lambda = scenario.lambda().program("/bin/sh", &["-c", "exit 3"]).deploy()?;

    let answer = call(
        &scenario,
        "lambda",
        "invoke",
        json!({"FunctionName": lambda.arn(), "Payload": "[1]"}),
    )
    .await?;

    assert_eq!(answer["FunctionError"], "Unhandled");
    assert_eq!(lambda.invocations()[0].payload, json!([1]));
    Ok(())
}

/// The API server's status for a request with botocore's token.
async fn status_with_token(scenario: &Scenario, arguments: &[&str]) -> Result<u16> {
    let token = botocore::mint_token(scenario, arguments)?.succeed().await?.stdout;
    let config = kubeconfig(
        &scenario.endpoint.url(),
        &scenario.endpoint.ca(),
        json!({"token": token.trim()}),
    );
    match Kube::connect(config).await?.get("/api/v1/namespaces/default").await {
        Ok(_) => Ok(200),
        Err(error) => Ok(error.downcast::<ApiError>()?.code),
    }
}

#[tokio::test]
async fn the_authenticator_refuses_what_eks_refuses() -> Result<()> {
    let scenario = Scenario::new("authenticator").await?;
    let an_hour_ago =
        (jiff::Timestamp::now() - Duration::from_secs(3600)).strftime("%Y%m%dT%H%M%SZ").to_string();

    for (arguments, why) in [
        (&["staging", "us-east-1", "60"][..], "does not match"),
        (&["prod", "cn-north-1", "60"], "partition aws"),
        (&["prod", "us-east-1", "901"], "at most 900"),
        (&["prod", "us-east-1", "60", &an_hour_ago], "expired"),
    ] {
        assert_eq!(status_with_token(&scenario, arguments).await?, 401, "{arguments:?}");
        let verdict = scenario.aws.tokens().pop().unwrap().verdict;
        assert!(
            verdict.as_ref().is_err_and(|error| error.contains(why)),
            "{arguments:?}: {verdict:?}"
        );
    }

    let good = ["prod", "us-east-1", "60"];
    scenario.aws.revoke(&scenario.aws.function_role());
    assert_eq!(status_with_token(&scenario, &good).await?, 401);
    scenario.act_as(Identity::group("nobody"))?;
    assert_eq!(status_with_token(&scenario, &good).await?, 403);
    scenario.act_as(Identity::Admin)?;
    scenario.endpoint.rotate_ca()?;
    assert_eq!(status_with_token(&scenario, &good).await?, 200);
    Ok(())
}

#[tokio::test]
async fn each_fault_of_the_address_spoils_one_request() -> Result<()> {
    let scenario = Scenario::new("address").await?;
    for fault in Fault::ALL {
        let kube = Kube::connect(scenario.kubeconfig_for(&Identity::Admin)?).await?;
        scenario.endpoint.faults.inject_next(1, fault);

        let hits = scenario.endpoint.faults.hits();
        let unanswered = async {
            scenario.endpoint.faults.wait_for_hits(hits + 1).await?;
            tokio::time::sleep(Duration::from_secs(if fault == Fault::Hang { 1 } else { 60 }))
                .await;
            anyhow::Ok(())
        };
        let seen = tokio::select! {
            answer = kube.get("/version") => answer.unwrap_err().downcast::<ApiError>().map_or("broken".into(), |it| it.code.to_string()),
            waited = unanswered => waited.map(|()| "silent".to_owned())?,
        };

        let expected = match fault {
            Fault::Throttle => "429",
            Fault::ServerError => "500",
            Fault::Reset | Fault::HalfBody => "broken",
            Fault::Hang => "silent",
        };
        assert_eq!(seen, expected, "{fault:?}");
        kube.get("/version").await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_reply_url_takes_only_what_s3_and_cloudformation_would() -> Result<()> {
    let stack = sandbox::Stack::start()?;
    let keep = |request: String| request;
    type Spoil = fn(String) -> String;
    let cases: [(&str, &str, Spoil); 5] = [
        ("", "fine", keep),
        ("URL was changed", "fine", |request| request.replace("%7C", "|")),
        ("Content-Type", "fine", |request| {
            request.replace("Host:", "Content-Type: application/json\r\nHost:")
        }),
        ("StackId is", "fine", |request| request.replace("arn:stack", "arn:other")),
        ("bytes", &"x".repeat(4096), keep),
    ];
    for (complaint, reason, spoil) in cases {
        let event = stack.event("Create", "arn:stack", "Gate", &json!({}));
        let (host, path) = event.payload["ResponseURL"].as_str().unwrap()["http://".len()..]
            .split_once('/')
            .unwrap();
        let body = json!({
            "Status": "FAILED", "Reason": reason, "PhysicalResourceId": "id",
            "StackId": "arn:stack", "LogicalResourceId": "Gate", "RequestId": event.payload["RequestId"],
        })
        .to_string();
        let put = format!(
            "PUT /{path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );

        let mut stream = tokio::net::TcpStream::connect(host).await?;
        stream.write_all(spoil(put).as_bytes()).await?;
        stream.read_to_end(&mut Vec::new()).await?;

        match event.reply().await {
            Ok(_) => assert_eq!(complaint, ""),
            Err(error) => {
                assert!(!complaint.is_empty() && error.to_string().contains(complaint), "{error}")
            }
        }
    }
    Ok(())
}

/// The command lines of the processes that work in `folder`. Linux only.
fn processes_in(folder: &std::path::Path) -> Result<Vec<String>> {
    let processes = std::fs::read_dir("/proc")?.flatten().map(|entry| entry.path());
    Ok(processes
        .filter(|process| process.join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(folder)))
        .filter_map(|process| std::fs::read_to_string(process.join("cmdline")).ok())
        .collect())
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn nothing_outlives_a_program_that_is_interrupted_or_killed() -> Result<()> {
    for signal in ["INT", "KILL"] {
        let scratch = sandbox::support::process::Scratch::new()?;
        let folder = scratch.path();
        let demo = Command::example("demo")?.env("TMPDIR", folder).current_dir(folder).start()?;
        eventually("an API server to start", || async {
            ensure!(processes_in(folder)?.iter().any(|line| line.contains("kube-apiserver")));
            Ok(())
        })
        .await?;

        demo.signal(signal).await?;

        eventually("every process and file to go", || async {
            let (processes, files) = (processes_in(folder)?, std::fs::read_dir(folder)?.count());
            ensure!(processes.is_empty() && files == 0, "{files} files and {processes:?} are left");
            Ok(())
        })
        .await?;
    }
    Ok(())
}
