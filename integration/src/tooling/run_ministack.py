"""Runs ministack with what this project's stacks need of CloudFormation, and it lacks."""

from __future__ import annotations

import uuid
from typing import Any

from ministack.app import main
from ministack.services.cloudformation import _stacks, handlers, provisioners, stacks

# These only take their place in a stack. A scenario gives the cluster what they stand for.
EKS_TYPES = ("AWS::EKS::AccessEntry", "AWS::EKS::Addon")

# A physical id, and the attributes that go with it.
Resource = tuple[str, dict[str, str]]

resolve_outputs = stacks._resolve_stack_outputs
provision, update = provisioners._provision_resource, provisioners._update_resource
attributes: dict[str, dict[str, str]] = {}


def create(logical_id: str, _properties: object, _stack: str) -> Resource:
    return f"{logical_id}-{uuid.uuid4()}", {}


def with_attributes(resource: Resource) -> Resource:
    """A nested stack's update forgets the attributes of each resource that it leaves alone."""
    physical_id, given = resource
    attributes[physical_id] = given or attributes.get(physical_id, {})
    return physical_id, attributes[physical_id]


def keep_exports_in_use(*arguments: Any) -> tuple[object, object]:
    """Fails an update that drops an export while another stack imports it."""
    outputs, exports = resolve_outputs(*arguments)
    *_, name, _id = arguments
    dropped = {it.get("ExportName") for it in _stacks[name].get("Outputs", [])} - set(exports)
    for importer, stack in _stacks.items():
        if stack["StackStatus"] != "DELETE_COMPLETE":
            for export in dropped & handlers._imported_export_names(stack, importer):
                raise ValueError(f"Cannot delete export {export} as it is in use by {importer}")
    return outputs, exports


provisioners._RESOURCE_HANDLERS.update({name: {"create": create} for name in EKS_TYPES})
provisioners._provision_resource = lambda *arguments: with_attributes(provision(*arguments))
provisioners._update_resource = lambda *arguments: with_attributes(update(*arguments))
stacks._resolve_stack_outputs = keep_exports_in_use
main()
