"""Prints the EKS token that botocore makes, the way `aws eks get-token` has it do.

Usage: mint_token.py CLUSTER REGION EXPIRES [X-AMZ-DATE], with keys in the environment.
"""

import base64
import datetime
import sys
from unittest import mock

import botocore.config
import botocore.session


def mint(cluster: str, region: str, expires: int) -> str:
    config = botocore.config.Config(ignore_configured_endpoint_urls=True)
    sts = botocore.session.Session().create_client("sts", region_name=region, config=config)
    sts.meta.events.register(
        "before-sign.sts.GetCallerIdentity",
        lambda request, **_: request.headers.add_header("x-k8s-aws-id", cluster),
    )
    url = sts.generate_presigned_url("get_caller_identity", ExpiresIn=expires, HttpMethod="GET")
    return "k8s-aws-v1." + base64.urlsafe_b64encode(url.encode()).decode().rstrip("=")


def main(cluster: str, region: str, expires: str, date: str = "") -> None:
    now = datetime.datetime.fromisoformat(date) if date else datetime.datetime.now(datetime.UTC)
    with mock.patch("botocore.auth.get_current_datetime", return_value=now):
        print(mint(cluster, region, int(expires)))


if __name__ == "__main__":
    main(*sys.argv[1:])
