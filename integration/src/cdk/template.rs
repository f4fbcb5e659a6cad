//! A synthesized template: the order that it demands, and its intrinsic functions.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::race::NAMESPACE;
use crate::support::programs::workspace_root;

#[derive(Clone, Default)]
pub struct Template {
    pub resources: BTreeMap<String, Value>,
}

impl Template {
    /// One of those that cdk/test/synthesize.ts writes, or with `released/` one of cdk/test/released.
    pub fn load(name: &str, namespace: &str) -> Result<Self> {
        let folder = if name.starts_with("released/") { "test" } else { "build/templates" };
        let path = workspace_root().join(format!("cdk/{folder}/{name}.json"));
        let text = std::fs::read_to_string(&path)
            .with_context(|| format!("{} is missing: run `make cdk-build`", path.display()))?;
        let mut template: Value = serde_json::from_str(&text.replace(NAMESPACE, namespace))?;
        Ok(Self { resources: serde_json::from_value(template["Resources"].take())? })
    }

    pub fn type_of(&self, id: &str) -> &str {
        self.resources[id]["Type"].as_str().unwrap_or_default()
    }

    /// An order that CloudFormation could choose. Each eager resource comes as early as its own
    /// dependencies allow, so that one which the template forgot is really missed.
    pub fn order(&self, is_eager: impl Fn(&str) -> bool) -> Result<Vec<String>> {
        let (eager, rest): (Vec<_>, Vec<_>) = self.resources.keys().partition(|id| is_eager(id));
        let mut order = Vec::new();
        for id in eager.into_iter().chain(rest) {
            self.visit(id, &mut Vec::new(), &mut order)?;
        }
        Ok(order)
    }

    /// What a resource waits for directly.
    pub fn needs(&self, id: &str) -> impl Iterator<Item = &str> {
        let resource = &self.resources[id];
        let declared = resource["DependsOn"].as_array().into_iter().flatten();
        let used =
            references(&resource["Properties"]).filter(|id| self.resources.contains_key(*id));
        declared.filter_map(Value::as_str).chain(used)
    }

    fn visit(&self, id: &str, path: &mut Vec<String>, order: &mut Vec<String>) -> Result<()> {
        if order.iter().any(|done| done == id) {
            return Ok(());
        }
        ensure!(!path.iter().any(|open| open == id), "circular dependency: {path:?}");
        ensure!(self.resources.contains_key(id), "{id} is not defined");
        path.push(id.to_owned());
        for need in self.needs(id) {
            self.visit(need, path, order)?;
        }
        path.pop();
        order.push(id.to_owned());
        Ok(())
    }
}

/// The name and attribute that a `Ref` or `Fn::GetAtt` asks for.
fn reference(value: &Value) -> Option<(&str, &str)> {
    let attribute = &value["Fn::GetAtt"];
    value["Ref"].as_str().map(|id| (id, "Ref")).or(attribute[0].as_str().zip(attribute[1].as_str()))
}

fn references(value: &Value) -> Box<dyn Iterator<Item = &str> + '_> {
    match (reference(value), value) {
        (Some((id, _)), _) => Box::new(std::iter::once(id)),
        (None, Value::Array(items)) => Box::new(items.iter().flat_map(references)),
        (None, Value::Object(fields)) => Box::new(fields.values().flat_map(references)),
        _ => Box::new(std::iter::empty()),
    }
}

/// Evaluates references, `Fn::Join`, and `Fn::Select` of `Fn::Split`. Other functions stay as they are: see [`is_literal`].
pub fn evaluate(value: &Value, look_up: &impl Fn(&str, &str) -> Result<String>) -> Result<Value> {
    if let Some((id, attribute)) = reference(value) {
        return look_up(id, attribute).map(Value::from);
    }
    let evaluated = match value {
        Value::Array(items) => {
            items.iter().map(|item| evaluate(item, look_up)).collect::<Result<_>>()?
        }
        Value::Object(fields) => (fields.iter())
            .map(|(name, field)| Ok((name, evaluate(field, look_up)?)))
            .collect::<Result<_>>()?,
        scalar => scalar.clone(),
    };
    let text = join(&evaluated["Fn::Join"]).or_else(|| select(&evaluated["Fn::Select"]));
    Ok(text.map_or(evaluated, Value::from))
}

fn select(arguments: &Value) -> Option<String> {
    let (index, split) = (arguments[0].as_u64()?.try_into().ok()?, &arguments[1]["Fn::Split"]);
    split[1].as_str()?.split(split[0].as_str()?).nth(index).map(str::to_owned)
}

fn join(arguments: &Value) -> Option<String> {
    let parts: Option<Vec<_>> = arguments[1].as_array()?.iter().map(Value::as_str).collect();
    Some(parts?.join(arguments[0].as_str()?))
}

/// Fails if a function is left in properties that are about to be acted on.
pub fn is_literal(properties: &Value) -> Result<()> {
    if properties.to_string().contains("{\"Fn::") {
        bail!("the runner cannot evaluate {properties}");
    }
    Ok(())
}
