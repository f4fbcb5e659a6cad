"""Prints a template's resources with their intrinsic functions evaluated, for the tests.

An attribute of a resource, or an import, becomes a placeholder such as "<Role.Arn>".
"""

from __future__ import annotations

import argparse
import json
import re
from pathlib import Path
from typing import Any

from samcli.yamlhelper import yaml_parse

NO_VALUE = object()
PSEUDO_PARAMETERS = {
    "AWS::NoValue": NO_VALUE,
    "AWS::Partition": "aws",
    "AWS::Region": "us-east-1",
    "AWS::StackName": "eks-gate",
}


def load(path: Path) -> dict[str, Any]:
    # Through JSON, so that the order of keys does not count in comparisons.
    return dict(json.loads(json.dumps(yaml_parse(path.read_text()))))


class Stack:
    """A template and the values of its parameters."""

    def __init__(
        self, template: dict[str, Any], given: dict[str, str], account: str = "111122223333"
    ) -> None:
        declared = template["Parameters"]
        for name, value in given.items():
            allowed = declared[name].get("AllowedValues", [value])
            if value not in allowed or not re.fullmatch(
                declared[name].get("AllowedPattern", ".*"), value
            ):
                raise ValueError(f"{name} cannot be {value!r}")
        self.template = template
        self.names = (
            PSEUDO_PARAMETERS
            | {"AWS::AccountId": account}
            | {name: f"<{name}>" for name in template["Resources"]}
            | {name: value["Default"] for name, value in declared.items() if "Default" in value}
            | given
        )
        for rule in template.get("Rules", {}).values():
            for assertion in rule["Assertions"]:
                if not self.evaluate(assertion["Assert"]):
                    raise ValueError(assertion["AssertDescription"])

    def resources(self) -> dict[str, Any]:
        """The properties of each resource whose condition holds."""
        return {
            name: self.evaluate(resource["Properties"])
            for name, resource in self.template["Resources"].items()
            if "Condition" not in resource or self.holds(resource["Condition"])
        }

    def holds(self, condition: str) -> bool:
        return bool(self.evaluate(self.template["Conditions"][condition]))

    def evaluate(self, value: Any) -> Any:
        if isinstance(value, list):
            return [item for item in map(self.evaluate, value) if item is not NO_VALUE]
        if not isinstance(value, dict):
            return value
        if len(value) == 1 and re.match("Ref$|Fn::", function := next(iter(value))):
            return self.call(function, value[function])
        items = ((key, self.evaluate(item)) for key, item in value.items())
        return {key: item for key, item in items if item is not NO_VALUE}

    def call(self, function: str, argument: Any) -> Any:
        if function == "Fn::If":
            return self.evaluate(argument[1 if self.holds(argument[0]) else 2])
        match function, self.evaluate(argument):
            case "Ref", name:
                return self.names[name]
            case "Fn::Sub", text:
                return re.sub(r"\$\{(.+?)\}", lambda name: str(self.names[name[1]]), text)
            case "Fn::GetAtt", [name, attribute]:
                return f"<{name}.{attribute}>"
            case "Fn::ImportValue", name:
                return f"<{name}>"
            case "Fn::Split", [separator, text]:
                return text.split(separator)
            case "Fn::Equals", [left, right]:
                return left == right
            case "Fn::Not", [operand]:
                return not operand
            case "Fn::And", operands:
                return all(operands)
            case "Fn::Or", operands:
                return any(operands)
        raise NotImplementedError(function)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("template", type=Path)
    parser.add_argument("--account", required=True)
    parser.add_argument("--parameters", nargs="*", default=[], metavar="NAME=VALUE")
    arguments = parser.parse_args()
    given = dict(parameter.split("=", 1) for parameter in arguments.parameters)
    print(json.dumps(Stack(load(arguments.template), given, arguments.account).resources()))
