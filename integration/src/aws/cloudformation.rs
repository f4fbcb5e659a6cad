//! CloudFormation: DescribeStacks.

use super::wire::{Answer, Refusal, elements, parameter, xml_result};
use super::{Aws, Caller, State, arn_field};
use crate::support::server::Request;

pub(super) fn answer(state: &State, caller: &Caller, request: &Request) -> Answer {
    if parameter(request, "Action") != "DescribeStacks" {
        return Err(Refusal::unknown_operation(request));
    }
    let wanted = parameter(request, "StackName");
    let name_in = |id: &str| id.split('/').nth(1).unwrap_or_default().to_owned();
    let (id, status) = (state.stacks.iter())
        .filter(|(id, _)| {
            arn_field(id, 3) == caller.region
                && arn_field(id, 4) == arn_field(&caller.credentials.role, 4)
        })
        .find(|(id, _)| **id == wanted || name_in(id) == wanted)
        .ok_or_else(|| {
            Refusal::invalid("ValidationError", format!("Stack with id {wanted} does not exist"))
        })?;
    state.iam.authorize(caller, "cloudformation:DescribeStacks", id)?;

    let stack = elements(&[
        ("StackId", id),
        ("StackName", &name_in(id)),
        ("StackStatus", status),
        ("CreationTime", "2026-01-01T00:00:00Z"),
    ]);
    Ok(xml_result("DescribeStacks", &format!("<Stacks><member>{stack}</member></Stacks>")))
}

impl Aws {
    /// The id of the scenario's stack.
    pub fn stack_id(&self) -> String {
        self.arn("cloudformation", "stack/app/5b918d10-cd98-11ea-90d5-0a9cd3354c10")
    }

    /// What DescribeStacks says of it, such as `UPDATE_ROLLBACK_IN_PROGRESS`.
    pub fn set_stack_status(&self, status: &str) {
        let id = self.stack_id();
        self.state.lock().stacks.insert(id, status.to_owned());
    }

    /// Unless a status has been set.
    pub(crate) fn default_stack_status(&self, status: &str) {
        let id = self.stack_id();
        self.state.lock().stacks.entry(id).or_insert_with(|| status.to_owned());
    }
}
