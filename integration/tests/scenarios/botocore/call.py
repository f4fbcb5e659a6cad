"""Makes one AWS call with botocore, and prints all its pages, or the error's code, as JSON.

Usage: call.py SERVICE OPERATION PARAMETERS_JSON
"""

import json
import sys

import botocore.exceptions
import botocore.session


def call(service: str, operation: str, parameters: str) -> object:
    client = botocore.session.Session().create_client(service)
    arguments = json.loads(parameters)
    try:
        if client.can_paginate(operation):
            return client.get_paginator(operation).paginate(**arguments).build_full_result()
        result = getattr(client, operation)(**arguments)
    except botocore.exceptions.ClientError as error:
        return {"Error": error.response["Error"]["Code"]}
    if "Payload" in result:
        result["Payload"] = result["Payload"].read().decode()
    return result


if __name__ == "__main__":
    print(json.dumps(call(*sys.argv[1:]), default=str))
