//! A command line that was written for `kubectl wait`, as `Resource` checks.

use std::time::Duration;

use serde_json::{Map, Value, json};

use checks::KINDS;
use client::kube::Reader;
use client::kube::access::ClusterAccess;
use engine::WaitOptions;
use model::Finding;
use model::input::duration::Span;
use model::input::{fold, quote};

/// What kubectl makes of a negative timeout.
const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const ONE_LOOK: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(next_help_heading = "As in kubectl")]
pub struct Selection {
    /// condition=NAME[=STATUS], jsonpath='{PATH}'[=VALUE], cel=EXPRESSION, create or delete; it may
    /// be repeated [default: the kind's own rule]
    #[arg(long = "for", value_name = "TEST")]
    tests: Vec<String>,
    /// The objects with these labels
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// The objects with these fields, such as status.phase=Running
    #[arg(long, value_name = "SELECTOR")]
    field_selector: Option<String>,
    /// Every object of the kind
    #[arg(long)]
    all: bool,
    /// In every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
}

/// The checks, but for their kinds, which only the cluster can spell out.
pub struct Request {
    checks: Vec<(String, Map<String, Value>)>,
    is_everywhere: bool,
    timeout: Option<Duration>,
}

impl Selection {
    /// Otherwise the words are a check's type and its fields.
    pub fn applies_to(&self, words: &[String]) -> bool {
        let has_flags = !self.tests.is_empty() || self.picks_many() || self.all_namespaces;
        let is_type = |word: &str| KINDS.iter().any(|kind| fold(kind.name) == fold(word));
        has_flags
            || match words {
                [] => false,
                [only] if is_type(only) => false,
                _ => words.iter().all(|word| !word.contains('=')),
            }
    }

    pub fn request(&self, words: &[String], timeout: Option<&str>) -> Result<Request, String> {
        let tests =
            self.tests.iter().map(|test| fields_of_test(test)).collect::<Result<Vec<_>, _>>()?;
        let tests = if tests.is_empty() { vec![json!({})] } else { tests };
        let filter = self.field_selector.as_deref().map(as_expression).transpose()?;
        let mut checks = Vec::new();
        for (kind, name) in self.targets(words)? {
            for test in &tests {
                let all = (name.is_none() && self.selector.is_none()).then_some(true);
                let own = json!({"Type": "Resource", "Name": name, "Selector": self.selector, "All": all, "Where": filter});
                let fields = [&own, test].into_iter().filter_map(Value::as_object).flatten();
                checks
                    .push((kind.to_owned(), fields.map(|(k, v)| (k.clone(), v.clone())).collect()));
            }
        }
        let timeout = timeout.map(|written| match written.strip_prefix('-') {
            Some(rest) => rest.parse::<Span>().map(|_| WEEK),
            None => written.parse().map(|Span(timeout)| timeout.min(WEEK)),
        });
        let timeout = timeout.transpose().map_err(|why| format!("--timeout: {why}"))?;
        Ok(Request { checks, is_everywhere: self.all_namespaces, timeout })
    }

    fn picks_many(&self) -> bool {
        self.all || self.selector.is_some() || self.field_selector.is_some()
    }

    /// Each kind, with a name unless the flags pick its objects.
    fn targets<'a>(&self, words: &'a [String]) -> Result<Vec<(&'a str, Option<&'a str>)>, String> {
        let pairs: Option<Vec<_>> = words.iter().map(|word| word.split_once('/')).collect();
        let named: Vec<_> = match (pairs, words) {
            (_, [kinds]) if self.picks_many() && !kinds.contains('/') => {
                return Ok(kinds.split(',').map(|kind| (kind, None)).collect());
            }
            (Some(pairs), _) => pairs,
            (None, [kinds, names @ ..]) if words.iter().all(|word| !word.contains('/')) => kinds
                .split(',')
                .flat_map(|kind| names.iter().map(move |it| (kind, &**it)))
                .collect(),
            _ => {
                return Err(
                    "write every object as KIND/NAME, or give one kind and then names".into()
                );
            }
        };
        if named.is_empty() {
            return Err(
                "give a name, a selector or --all; `eks-gate wait --help` has examples".into()
            );
        }
        if self.picks_many() || self.all_namespaces {
            return Err("a name goes with neither a selector, --all nor --all-namespaces".into());
        }
        Ok(named.into_iter().map(|(kind, name)| (kind, Some(name))).collect())
    }
}

impl Request {
    /// As with kubectl, a cluster that cannot be asked and a kind that it lacks end the wait.
    pub async fn checks(&self, access: &dyn ClusterAccess) -> Result<Vec<Value>, String> {
        let resolve = async {
            let (reader, mut checks) = (Reader::alone(access.connect().await?.api), Vec::new());
            for (written, fields) in &self.checks {
                let (api_version, kind) = reader.kind_called(written).await?;
                let mut check = Value::Object(fields.clone());
                (check["ApiVersion"], check["Kind"]) = (api_version.into(), kind.into());
                check["Namespace"] =
                    (!self.is_everywhere).then(|| reader.api.default_namespace()).into();
                checks.push(check);
            }
            Ok::<_, Finding>(checks)
        };
        match resolve.await {
            Ok(checks) => Ok(checks),
            Err(finding) => Err(format!("error: {}", access.consider(finding).await)),
        }
    }

    pub fn options(&self, usual: WaitOptions) -> WaitOptions {
        match self.timeout {
            Some(Duration::ZERO) => WaitOptions { timeout: ONE_LOOK, is_one_look: true, ..usual },
            timeout => WaitOptions { timeout: timeout.unwrap_or(usual.timeout), ..usual },
        }
    }
}

fn fields_of_test(test: &str) -> Result<Value, String> {
    let (form, rest) = test.split_once('=').unwrap_or((test, ""));
    Ok(match (form.to_lowercase().as_str(), rest) {
        ("delete", "") => json!({"Absent": true}),
        ("create", "") => json!({"Expression": "true"}),
        ("condition", condition) if !condition.is_empty() => json!({"Condition": condition}),
        ("cel", expression) if !expression.is_empty() => json!({"Expression": expression}),
        ("jsonpath", path) if !path.is_empty() => {
            // A filter in the path has its own `==`.
            let end = path.rfind(['}', ']']).unwrap_or_default();
            match path[end..].split_once('=') {
                Some((last, value)) => {
                    json!({"JsonPath": path[..end + last.len()], "Value": value.trim_matches(['\'', '"'])})
                }
                None => json!({"JsonPath": path}),
            }
        }
        _ => {
            let forms = "condition=NAME, jsonpath='{PATH}'=VALUE, cel=EXPRESSION, create or delete";
            return Err(format!("--for: {} is not one of {forms}", quote(test)));
        }
    })
}

/// A field selector, in CEL. A field that is not set counts as empty, as it does on the server.
fn as_expression(selector: &str) -> Result<String, String> {
    let terms = selector.split(',').map(|term| {
        let (field, value) = term.split_once('=').filter(|(field, _)| !field.trim().is_empty())?;
        let (field, operator) =
            field.strip_suffix('!').map_or((field, "=="), |field| (field, "!="));
        let path: String =
            field.trim().split('.').map(|part| format!("[?{}]", json!(part))).collect();
        Some(format!(
            "string(self{path}.orValue('')) {operator} {}",
            json!(value.trim_start_matches('='))
        ))
    });
    let terms: Option<Vec<String>> = terms.collect();
    let wrong =
        || format!("--field-selector: {} is not FIELD=VALUE or FIELD!=VALUE", quote(selector));
    terms.map(|terms| terms.join(" && ")).ok_or_else(wrong)
}
