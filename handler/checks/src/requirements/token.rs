//! A token Secret is filled in, for this very account. The token is never fetched.

use serde_json::Value;

use super::context::{Context, Requirement};
use client::kube::{Form, Path, Upkeep};
use model::rules::items;
use model::{Cause, Evaluation, Finding, Proof};

/// The token, the CA and the namespace.
const FILLED_KEYS: u64 = 3;

#[derive(Hash)]
pub struct TokenIssued {
    pub namespace: String,
    pub secret: String,
    pub account_uid: String,
}

impl Requirement for TokenIssued {
    const NAME: &str = "token-issued";

    async fn evaluate(&self, context: &Context) -> Evaluation {
        let Self { namespace, secret, account_uid } = self;
        let (path, uid) =
            (Path::collection("v1", Some(namespace), "secrets").join(secret), account_uid.clone());
        let key = format!("{path} {uid}");
        let found = context.reader().fetched(&key, Upkeep::Watched, move |api| {
            let (path, uid) = (path.clone(), Value::from(uid.clone()));
            async move {
                let table: Option<Value> = api.any_server.get(&path, Form::Table).await?;
                Ok(table.map_or(Some("does not exist"), |table| flaw(&table, &uid)))
            }
        });
        match *found.await? {
            Some(flaw) => {
                Err(Finding::new(Cause::TokenNotReady, format!("Secret {secret} {flaw}")))
            }
            None => Ok(Proof::of(format!("Secret {secret} holds this account's token"))),
        }
    }
}

fn flaw(table: &Value, account_uid: &Value) -> Option<&'static str> {
    let row = &table["rows"][0];
    let cell = |name: &str| {
        let column =
            items(&table["columnDefinitions"]).iter().position(|column| column["name"] == name);
        column.map_or(&Value::Null, |column| &row["cells"][column])
    };
    let metadata = &row["object"]["metadata"];
    if cell("Type") != "kubernetes.io/service-account-token" {
        Some("is not of type kubernetes.io/service-account-token")
    } else if cell("Data").as_u64().is_none_or(|keys| keys < FILLED_KEYS) {
        Some("has not been filled in")
    } else if metadata["annotations"]["kubernetes.io/service-account.uid"] != *account_uid {
        Some("belongs to another account, or to an earlier one of this name")
    } else if !metadata["labels"]["kubernetes.io/legacy-token-invalid-since"].is_null() {
        Some("has been marked invalid for lack of use")
    } else if !metadata["deletionTimestamp"].is_null() {
        Some("is being deleted")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use simulation::yaml;

    #[test]
    fn a_token_must_be_filled_in_valid_and_this_accounts() {
        let token = "kubernetes.io/service-account-token";
        let invalid = "kubernetes.io/legacy-token-invalid-since: today";
        for (kind, keys, uid, label, is_ready) in [
            (token, 3, "now", "", true),
            (token, 0, "now", "", false),
            (token, 3, "earlier", "", false),
            (token, 3, "now", invalid, false),
            ("Opaque", 3, "now", "", false),
        ] {
            let table = yaml(&format!(
                "{{columnDefinitions: [{{name: Name}}, {{name: Type}}, {{name: Data}}], rows: [{{cells: [s, {kind}, {keys}],
                  object: {{metadata: {{labels: {{{label}}}, annotations: {{kubernetes.io/service-account.uid: {uid}}}}}}}}}]}}"
            ));
            assert_eq!(
                flaw(&table, &"now".into()).is_none(),
                is_ready,
                "{kind} {keys} {uid} {label}"
            );
        }
    }
}
