//! CloudFormation's part: creates, updates, rolls back and deletes a stack, one resource at a time.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::future::LocalBoxFuture;
use serde_json::Value;

use super::gates::Run;
use super::race::Race;
use super::request::Request;
use super::resources::{GATE, World};
use super::template::{Template, evaluate};
use crate::{Agent, Scenario};

pub struct Deployment<'a> {
    pub world: World<'a>,
    /// The last template that was deployed whole.
    template: Template,
    /// Each resource's properties, as it was last sent them.
    deployed: BTreeMap<String, Value>,
}

impl<'a> Deployment<'a> {
    /// It needs a cluster to itself.
    pub async fn new(scenario: &'a Scenario) -> Result<Self> {
        scenario.set_agent(Agent::NotInstalled).await?;
        Ok(Self::of(World::new(scenario, None)))
    }

    /// For a fault that is in effect already. The template's steps do nothing, but the one called `Next` fails
    /// unless a gate has first stayed shut with `finding`, which heals it.
    pub fn in_race(
        scenario: &'a Scenario,
        finding: &'static str,
        heal: LocalBoxFuture<'a, Result<()>>,
    ) -> Self {
        Self::of(World::new(scenario, Some(Race { finding, heal: Some(heal) })))
    }

    fn of(world: World<'a>) -> Self {
        Self { world, template: Template::default(), deployed: BTreeMap::new() }
    }

    /// The logical ids of the gates that the stack has now.
    pub fn gates(&self) -> Vec<String> {
        let ids = self.template.resources.keys();
        ids.filter(|id| self.template.type_of(id) == GATE).cloned().collect()
    }

    /// Creates or updates the stack. After a failure it rolls back, and gives the failure as the inner error.
    pub async fn deploy(&mut self, name: &str) -> Result<Result<()>> {
        let wanted = Template::load(name, &self.world.scenario.namespace)?;
        let previous = self.template.clone();
        let action = if previous.resources.is_empty() { "CREATE" } else { "UPDATE" };
        self.world.begin(&format!("{action}_IN_PROGRESS"));
        let outcome = self.apply(&wanted).await;
        if outcome.is_ok() {
            self.remove(&previous, &wanted).await?;
            self.template = wanted;
        } else {
            let prefix = if action == "UPDATE" { "UPDATE_" } else { "" };
            self.world.roll_back(&format!("{prefix}ROLLBACK_IN_PROGRESS"));
            let context = || format!("the rollback failed, after {outcome:?}");
            self.apply(&previous).await.with_context(context)?;
            self.remove(&wanted, &previous).await.with_context(context)?;
        }
        Ok(outcome)
    }

    pub async fn delete(&mut self) -> Result<()> {
        self.world.begin("DELETE_IN_PROGRESS");
        let template = std::mem::take(&mut self.template);
        self.remove(&template, &Template::default()).await
    }

    /// Of the last operation's gates, the chain that took longest. CloudFormation runs the others beside it.
    pub fn longest_path(&self) -> Result<Vec<&Run>> {
        let length = |path: &&Vec<&Run>| path.iter().map(|run| run.took).sum::<Duration>();
        let mut paths = BTreeMap::<String, Vec<&Run>>::new();
        for id in self.template.order(|_| false)? {
            let before = self.template.needs(&id).map(|need| &paths[need]).max_by_key(length);
            let mut path = before.cloned().unwrap_or_default();
            path.extend(self.world.runs.iter().find(|run| run.id == id));
            paths.insert(id, path);
        }
        Ok(paths.values().max_by_key(length).cloned().unwrap_or_default())
    }

    async fn apply(&mut self, template: &Template) -> Result<()> {
        // The user's own charts and manifests rush ahead of any gate that they do not depend on.
        let is_step = |id: &str| {
            template.type_of(id).starts_with("Custom::AWSCDK-EKS-") && !id.starts_with("EksGate")
        };
        let mut left = template.order(is_step)?;
        // A chart that Helm is still waiting for holds up only what depends on it.
        while let Some(next) = left.iter().position(|id| {
            let is_open = |need: &str| {
                left.iter().any(|it| it == need) || self.world.charts.unfinished() == Some(need)
            };
            !template.needs(id).any(is_open)
        }) {
            self.send(template, &left.remove(next)).await?;
        }
        match self.world.charts.unfinished() {
            Some(id) => bail!("Create of {id}: Helm timed out waiting for a Pod that has no node"),
            None => Ok(()),
        }
    }

    /// Creates or updates a resource, unless its properties are as they were.
    async fn send(&mut self, template: &Template, id: &str) -> Result<()> {
        let look_up = |id: &str, attribute: &str| self.world.attribute(id, attribute);
        let properties = evaluate(&template.resources[id]["Properties"], &look_up)?;
        let old = self.deployed.insert(id.to_owned(), properties.clone());
        if old.as_ref() == Some(&properties) {
            return Ok(());
        }
        let kind = if old.is_some() { "Update" } else { "Create" };
        let request = Request { kind, id, resource_type: template.type_of(id), properties, old };
        let outcome = self.world.handle(request).await;
        // CDK's provider framework answers the Delete after a failed Create without its handler.
        if outcome.is_err()
            && kind == "Create"
            && template.type_of(id).starts_with("Custom::AWSCDK")
        {
            self.deployed.remove(id);
        }
        outcome.with_context(|| format!("{kind} of {id}"))
    }

    /// Deletes what `template` has and `kept` lacks. Gates go as late as they may, when least is left to serve them.
    async fn remove(&mut self, template: &Template, kept: &Template) -> Result<()> {
        let order = template.order(|id| template.type_of(id) == GATE)?;
        for id in order.iter().rev().filter(|id| !kept.resources.contains_key(*id)) {
            let is_retained = template.resources[id]["DeletionPolicy"] == "Retain";
            if let Some(properties) = self.deployed.remove(id).filter(|_| !is_retained) {
                let resource_type = template.type_of(id);
                let request = Request { kind: "Delete", id, resource_type, properties, old: None };
                self.world.handle(request).await.with_context(|| format!("Delete of {id}"))?;
            }
        }
        Ok(())
    }
}
