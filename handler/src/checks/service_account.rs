use futures::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Check;
use crate::cluster::{Form, Path, View};
use crate::input::names::{Label, Subdomain};
use crate::link::Scene;
use crate::model::{Cause, Finding, Look, Proof};
use crate::probe::Memory;
use crate::rules::grants::{Grants, Need, READ};
use crate::rules::items;

/// The token, the CA and the namespace.
const FILLED_KEYS: u64 = 3;

/// The account exists and, if a token Secret is named, that is filled in for this very account.
/// The token is never fetched.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ServiceAccount {
    /// The account's namespace.
    namespace: Label,
    /// The account's name.
    name: Subdomain,
    /// A Secret of type `kubernetes.io/service-account-token` in the same namespace.
    token_secret: Option<Subdomain>,
}

impl ServiceAccount {
    async fn prove(&self, view: &View) -> Look {
        let path = |plural: &str, name: &str| {
            Path::collection("v1", Some(&self.namespace), plural).join(name)
        };
        let account =
            view.get::<Value>(&path("serviceaccounts", &self.name), Form::Metadata).await?;
        let account = Option::as_ref(&account).map(|account| &account["metadata"]);
        let Some(account) = account.filter(|account| account["deletionTimestamp"].is_null()) else {
            return Err(Finding::new(Cause::AccountMissing, "the ServiceAccount does not exist"));
        };
        let Some(secret) = &self.token_secret else { return Ok(Proof::of("the account exists")) };

        let table = view.get::<Value>(&path("secrets", secret), Form::Table).await?;
        match Option::as_ref(&table)
            .map_or(Some("does not exist"), |table| flaw(table, &account["uid"]))
        {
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

impl Check for ServiceAccount {
    fn label(&self) -> String {
        format!("ServiceAccount {}/{}", self.namespace, self.name)
    }

    fn look<'a>(&'a self, scene: &'a Scene, _: &'a Memory) -> LocalBoxFuture<'a, Look> {
        Box::pin(self.prove(&scene.view))
    }

    fn needs() -> Vec<Need> {
        vec![
            Need::Named(READ, "serviceaccounts", "{Name}"),
            Need::Secret { namespace: "{Namespace}", name: "{TokenSecret}" },
        ]
    }

    fn access(&self, grants: &mut Grants) {
        let values = [
            ("Namespace", Some(&*self.namespace)),
            ("Name", Some(&*self.name)),
            ("TokenSecret", self.token_secret.as_deref()),
        ];
        grants.fill(&Self::needs(), &values);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::yaml;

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
