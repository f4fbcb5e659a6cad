"""Checks that each gate in a cloud assembly runs the executable in a given zip."""

from __future__ import annotations

import json
import sys
import zipfile
from pathlib import Path


def executable_in(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        entry = archive.getinfo("bootstrap")
        content = archive.read(entry)
    if not content.startswith(b"\x7fELF") or not entry.external_attr >> 16 & 0o001:
        sys.exit(f"error: bootstrap in {path} is not an executable")
    return content


def main() -> None:
    assembly, packaged = map(Path, sys.argv[1:])
    expected = executable_in(packaged)
    gates = 0
    for template in assembly.glob("*.template.json"):
        resources = json.loads(template.read_text())["Resources"]
        for name, resource in resources.items():
            if resource["Type"] != "Custom::EksGate":
                continue
            function = resources[resource["Properties"]["ServiceToken"]["Fn::GetAtt"][0]]
            asset = assembly / f"asset.{function['Properties']['Code']['S3Key']}"
            if executable_in(asset) != expected:
                sys.exit(f"error: {name} does not run the packaged function")
            gates += 1
    if gates == 0:
        sys.exit(f"error: {assembly.resolve()} has no gate")
    print(f"{assembly.resolve().parent.name}: {gates} gates run the packaged bootstrap")


if __name__ == "__main__":
    main()
