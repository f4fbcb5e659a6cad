#!/bin/sh
# Runs the program of this file's name from the function's layers, which ministack unpacks outside /opt and without modes.
set -eu
name=${0##*/}
IFS=:
for layer in ${_LAMBDA_LAYERS_DIRS:?}; do
  if [ "$name" = aws ] && [ -f "$layer/awscli/aws" ]; then
    # A cluster's token must name the real STS. The proxy leads that name back to loopback.
    case ":$*:" in *:get-token:*) unset AWS_ENDPOINT_URL AWS_ENDPOINT_URL_STS ;; esac
    exec python3 "$layer/awscli/aws" "$@"
  elif [ -f "$layer/$name/$name" ]; then
    chmod +x "$layer/$name/$name"
    exec "$layer/$name/$name" "$@"
  fi
done
echo "no layer of this function has $name" >&2
exit 127
