"""An operator for Widgets, which kopf serves and whose webhooks kopf registers."""

import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import kopf

GROUP, NAMESPACE, SERVICE = (os.environ[name] for name in ("GROUP", "NAMESPACE", "SERVICE"))


class BehindService(kopf.WebhookServer):
    async def __call__(self, fn: kopf.WebhookFn) -> AsyncIterator[kopf.WebhookClientConfig]:
        async for config in super().__call__(fn):
            service = {"namespace": NAMESPACE, "name": SERVICE, "port": 443}
            yield {"service": service, "caBundle": config["caBundle"]}


@kopf.on.startup()
def configure(settings: kopf.OperatorSettings, **_: Any) -> None:
    settings.admission.managed = GROUP
    settings.admission.server = BehindService(
        addr="127.0.0.1",
        port=int(os.environ["PORT"]),
        cafile="ca.crt",
        certfile="tls.crt",
        pkeyfile="tls.key",
    )


@kopf.on.validate(GROUP, "v1", "widgets", id="validate")
def validate(spec: kopf.Spec, **_: Any) -> None:
    if Path("loading").exists():
        raise kopf.AdmissionError("cache is not loaded yet", code=500)
    # As many handlers do, this takes an optional field for granted.
    if spec["colour"] == "beige":
        raise kopf.AdmissionError("beige is sold out", code=403)
