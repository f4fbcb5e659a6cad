//! Roles, their sessions and policies, and the access entries that let them into the cluster.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use rand::distr::{Alphanumeric, SampleString};
use serde_json::{Value, json};

use super::wire::Refusal;
use super::{Aws, Caller, arn_field};
use crate::support::random::rng;
use crate::support::shared::serial;

/// The Kubernetes group that the sandbox binds to `cluster-admin`.
pub const ADMINS: &str = "sandbox-admins";

/// Who a principal is inside the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Identity {
    Admin,
    /// A member of this group, with whatever RBAC gives it.
    Group(String),
}

impl Identity {
    pub fn group(name: &str) -> Self {
        Self::Group(name.to_owned())
    }

    pub(crate) fn group_name(&self) -> &str {
        match self {
            Self::Admin => ADMINS,
            Self::Group(name) => name,
        }
    }
}

/// A role that can be assumed.
#[derive(Clone, Debug, Default)]
pub struct Role {
    pub arn: String,
    /// The roles, or accounts as `:root`, that its trust policy names.
    pub trusts: Vec<String>,
    pub external_id: Option<String>,
    /// Cuts its sessions short, to show renewal without a wait of 15 minutes.
    pub session_lifetime: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Credentials {
    pub access_key_id: String,
    pub secret_access_key: String,
    pub session_token: String,
    pub role: String,
    /// The `assumed-role` ARN, which is also the user's name in the cluster.
    pub session_arn: String,
    pub expires: Option<Timestamp>,
    /// The session policy, which limits whatever the role may do.
    pub policy: Option<Value>,
}

#[derive(Default)]
pub(super) struct Iam {
    pub session_lifetimes: HashMap<String, Duration>,
    pub access_entries: HashMap<String, Identity>,
    pub sessions: HashMap<String, Credentials>,
    policies: HashMap<String, Value>,
}

impl Iam {
    pub fn open_session(
        &mut self,
        role: &str,
        name: &str,
        lifetime: Option<Duration>,
        policy: Option<Value>,
    ) -> Credentials {
        let random = |length| Alphanumeric.sample_string(&mut rng(), length);
        let (partition, account) = (arn_field(role, 1), arn_field(role, 4));
        let role_name = role.rsplit('/').next().unwrap_or_default();
        let credentials = Credentials {
            access_key_id: format!("ASIASANDBOX{:09}", serial()),
            // Real ones hold these characters, which a signer must encode.
            secret_access_key: format!("{}/+{}", random(19), random(19)),
            session_token: format!("{}//+{}==", random(40), random(40)),
            role: role.to_owned(),
            session_arn: format!("arn:{partition}:sts::{account}:assumed-role/{role_name}/{name}"),
            expires: lifetime.map(|lifetime| Timestamp::now() + lifetime),
            policy,
        };
        self.sessions.insert(credentials.access_key_id.clone(), credentials.clone());
        credentials
    }

    pub fn session(
        &self,
        access_key_id: &str,
        session_token: &str,
    ) -> Result<Credentials, Refusal> {
        match self
            .sessions
            .get(access_key_id)
            .filter(|session| session.session_token == session_token)
        {
            None => Err(Refusal::forbidden(
                "InvalidClientTokenId",
                "The security token included in the request is invalid.",
            )),
            Some(session) if session.expires.is_some_and(|expiry| expiry < Timestamp::now()) => {
                Err(Refusal::forbidden(
                    "ExpiredToken",
                    "The security token included in the request is expired",
                ))
            }
            Some(session) => Ok(session.clone()),
        }
    }

    pub fn authorize(&self, caller: &Caller, action: &str, resource: &str) -> Result<(), Refusal> {
        self.authorize_granted(caller, action, resource, false)
    }

    /// What the resource's own policy grants to the role needs no `Allow` from the role's. A `Deny`
    /// there, and a session policy, still count.
    pub fn authorize_granted(
        &self,
        caller: &Caller,
        action: &str,
        resource: &str,
        is_granted: bool,
    ) -> Result<(), Refusal> {
        let says = |policy: &Value, effect: &str| {
            one_or_many(&policy["Statement"]).iter().any(|it| {
                it["Effect"] == effect
                    && covers(&it["Action"], action)
                    && covers(&it["Resource"], resource)
            })
        };
        let Credentials { role, policy: session, .. } = &caller.credentials;
        let role_may = (self.policies.get(role))
            .is_none_or(|it| (is_granted || says(it, "Allow")) && !says(it, "Deny"));
        let session_may = session.as_ref().is_none_or(|it| says(it, "Allow") && !says(it, "Deny"));
        if role_may && session_may { Ok(()) } else { Err(denied(caller, action, resource)) }
    }
}

pub(super) fn denied(caller: &Caller, action: &str, resource: &str) -> Refusal {
    let user = &caller.credentials.session_arn;
    Refusal::forbidden(
        "AccessDenied",
        format!("User: {user} is not authorized to perform: {action} on resource: {resource}"),
    )
}

pub(super) fn covers(patterns: &Value, text: &str) -> bool {
    one_or_many(patterns).iter().filter_map(Value::as_str).any(|pattern| matches(pattern, text))
}

pub(super) fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// IAM's `*`.
fn matches(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == text };
    let Some(rest) = text.strip_prefix(head) else { return false };
    (0..=rest.len()).filter_map(|skip| rest.get(skip..)).any(|rest| matches(tail, rest))
}

impl Aws {
    /// The ARN of a role in this account.
    pub fn role_arn(&self, name: &str) -> String {
        self.arn("iam", &format!("role/{name}"))
    }

    /// The role that functions and programs run as.
    pub fn function_role(&self) -> String {
        self.role_arn("eks-gate")
    }

    pub fn add_role(&self, role: Role) {
        let Role { arn, trusts, external_id, session_lifetime } = role;
        let mut statement =
            json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"AWS": trusts}});
        if let Some(id) = external_id {
            statement["Condition"] = json!({"StringEquals": {"sts:ExternalId": id}});
        }
        self.replace_trust(&arn, statement);
        self.state.lock().iam.session_lifetimes.extend(session_lifetime.map(|it| (arn, it)));
    }

    /// Limits a role to a policy document's `Effect`, `Action` and `Resource`. A role without one may do anything.
    pub fn set_policy(&self, role: &str, policy: Value) {
        self.state.lock().iam.policies.insert(role.to_owned(), policy);
    }

    /// Opens a session of `role`.
    pub fn credentials(&self, role: &str, lifetime: Option<Duration>) -> Credentials {
        self.state.lock().iam.open_session(role, "sandbox", lifetime, None)
    }

    /// The same, under an access key that the caller chooses.
    pub fn credentials_with_key(&self, role: &str, key: &str) -> Credentials {
        let credentials =
            Credentials { access_key_id: key.to_owned(), ..self.credentials(role, None) };
        self.state.lock().iam.sessions.insert(key.to_owned(), credentials.clone());
        credentials
    }

    /// Honours a session that another STS opened.
    pub fn adopt_session(&self, credentials: Credentials) {
        self.state.lock().iam.sessions.insert(credentials.access_key_id.clone(), credentials);
    }

    /// Every session so far, assumed ones too.
    pub fn sessions(&self) -> Vec<Credentials> {
        self.state.lock().iam.sessions.values().cloned().collect()
    }

    /// Gives `role` an access entry, in place of any that it had.
    pub fn grant(&self, role: &str, identity: Identity) {
        self.state.lock().iam.access_entries.insert(role.to_owned(), identity);
    }

    /// Removes the access entry. An API server remembers a good token for 10 s.
    pub fn revoke(&self, role: &str) {
        self.state.lock().iam.access_entries.remove(role);
    }
}
