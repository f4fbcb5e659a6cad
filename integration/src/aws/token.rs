//! EKS's authenticator: the TokenReview server that checks a presigned STS URL and finds its access entry.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, ensure};
use axum::Json;
use axum::response::IntoResponse;
use base64::prelude::*;
use bytes::Bytes;
use serde_json::{Value, json};

use super::sigv4::Signature;
use super::wire::parameter;
use super::{Aws, State, partition, text};
use crate::support::server::{Request, Server};
use crate::support::shared::Shared;

const PARAMETERS: [&str; 9] = [
    "Action",
    "Version",
    "X-Amz-Algorithm",
    "X-Amz-Credential",
    "X-Amz-Date",
    "X-Amz-Expires",
    "X-Amz-Security-Token",
    "X-Amz-Signature",
    "X-Amz-SignedHeaders",
];

/// A bearer token that an API server asked about.
#[derive(Clone, Debug)]
pub struct SeenToken {
    pub token: String,
    /// The user's name, or why the token was refused.
    pub verdict: Result<String, String>,
}

/// The API servers are shared, so a token's access key decides which scenario's cluster it is held against.
pub(crate) struct Authenticator {
    accounts: Shared<Vec<Shared<State>>>,
    server: Server,
}

impl Authenticator {
    pub fn start() -> Result<Self> {
        let accounts = Shared::<Vec<_>>::default();
        let theirs = accounts.clone();
        let server = Server::http(None, move |request: Request| {
            let review: Value = serde_json::from_slice(request.body()).unwrap_or_default();
            let user = authenticate(text(&review["spec"]["token"]), &theirs.lock());
            let status = json!({"authenticated": user.is_some(), "user": user});
            let review = json!({"apiVersion": review["apiVersion"], "kind": "TokenReview", "status": status});
            std::future::ready(Json(review).into_response())
        })?;
        Ok(Self { accounts, server })
    }

    pub fn port(&self) -> u16 {
        self.server.port()
    }

    pub(super) fn serve(&self, account: Shared<State>) {
        self.accounts.lock().push(account);
    }
}

fn authenticate(token: &str, accounts: &[Shared<State>]) -> Option<Value> {
    let key = Signature::from_query(&presigned_request(token, "").ok()?).ok()?.access_key_id;
    let mut state =
        accounts.iter().map(Shared::lock).find(|state| state.iam.sessions.contains_key(&key))?;
    let user = verify(token, &state);
    let verdict =
        user.as_ref().map(|user| text(&user["username"]).to_owned()).map_err(ToString::to_string);
    state.tokens.push(SeenToken { token: token.to_owned(), verdict });
    user.ok()
}

/// The request that EKS would send to STS.
fn presigned_request(token: &str, cluster_id: &str) -> Result<Request> {
    let encoded = token.strip_prefix("k8s-aws-v1.").context("the token lacks its prefix")?;
    let uri = http::Uri::try_from(BASE64_URL_SAFE_NO_PAD.decode(encoded)?)?;
    let host = uri.authority().context("the URL has no host")?.to_string();
    Ok(http::Request::get(uri)
        .header("host", host)
        .header("x-k8s-aws-id", cluster_id)
        .body(Bytes::new())?)
}

fn verify(token: &str, state: &State) -> Result<Value> {
    ensure!(token.len() <= 4096, "the token is too long");
    let request = presigned_request(token, state.eks.token_id())?;
    let (uri, signature) =
        (request.uri(), Signature::from_query(&request).map_err(|it| anyhow!(it.message))?);
    ensure!(
        uri.scheme_str() == Some("https") && uri.path() == "/",
        "the URL must be https, with the path /"
    );

    let (region, host) = (&signature.region, uri.authority().map_or("", |host| host.as_str()));
    let (home, suffix) = partition(state.eks.region());
    let global = host == "sts.amazonaws.com" && region == "us-east-1";
    ensure!(
        partition(region).0 == home && (global || host == format!("sts.{region}.{suffix}")),
        "{host} is not the STS host of {region} in partition {home}"
    );

    let mut seen = BTreeSet::new();
    for (name, _) in url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()) {
        ensure!(
            PARAMETERS.contains(&name.as_ref()) && seen.insert(name.clone()),
            "parameter {name} is not allowed"
        );
    }
    let call =
        [signature.service.clone(), parameter(&request, "Action"), parameter(&request, "Version")];
    ensure!(call == ["sts", "GetCallerIdentity", "2011-06-15"], "the URL calls {call:?}");
    ensure!(
        signature.signed_headers == "host;x-k8s-aws-id",
        "the signed headers are {}",
        signature.signed_headers
    );
    let expires = parameter(&request, "X-Amz-Expires").parse::<u16>();
    ensure!(expires.is_ok_and(|seconds| seconds <= 900), "X-Amz-Expires must be at most 900");

    let session =
        signature.verify(&state.iam).map_err(|refusal| anyhow!(refusal.message))?.credentials;
    let entry = state.iam.access_entries.get(&session.role);
    let identity = entry.with_context(|| format!("{} has no access entry", session.role))?;
    Ok(json!({"username": session.session_arn, "groups": [identity.group_name()]}))
}

impl Aws {
    /// The tokens signed with this scenario's keys that have reached an API server.
    pub fn tokens(&self) -> Vec<SeenToken> {
        self.state.lock().tokens.clone()
    }
}
