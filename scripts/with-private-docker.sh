#!/usr/bin/env bash
# Runs a command beside a Docker engine of its own, for machines that have no engine and cannot
# pull images. Needs root on Debian. The engine lives in new network, mount and PID namespaces,
# so it touches no interface of the host and ends with the command.
#
# The command sees DOCKER_HOST, and INVOKE_IMAGE: a small stand-in for Lambda's base image, made
# of BusyBox and this machine's C library.
set -euo pipefail

tools="$(cd "$(dirname "$0")/.." && pwd)/.tools/docker"

fetch_engine() {
  rm -rf "$tools"
  mkdir -p "$tools/debs"
  apt-get update -qq
  (cd "$tools/debs" && apt-get download -qq docker.io containerd runc busybox-static)
  for package in "$tools"/debs/*.deb; do
    dpkg-deb --extract "$package" "$tools"
  done
  rm -r "$tools/debs"
  touch "$tools/.finished"
}

start_engine() {
  ip link set lo up
  mount -t tmpfs tmpfs /run
  dockerd --iptables=false --storage-driver vfs --data-root /run/docker-data \
    --host "$DOCKER_HOST" >/run/dockerd.log 2>&1 &
  until docker version >/dev/null 2>&1; do
    if ! kill -0 $! 2>/dev/null; then
      cat /run/dockerd.log >&2
      exit 1
    fi
    sleep 0.2
  done
}

import_image() {
  local root=/run/image
  mkdir -p "$root"/{bin,tmp,var/runtime,var/task}
  cp "$(command -v busybox)" "$root/bin/"
  chroot "$root" /bin/busybox --install -s /bin
  ldconfig --print-cache | awk '$1 ~ /^(libc|libdl|libgcc_s|libm|libpthread|librt)\.so/ { print $NF }' |
    xargs cp --parents --dereference --target-directory "$root"
  ldd /bin/sh | awk '/ld-linux/ { print $1 }' |
    xargs cp --parents --dereference --target-directory "$root"
  ln -s /var/task/bootstrap "$root/var/runtime/bootstrap"
  tar -C "$root" -c . | docker import - "$INVOKE_IMAGE" >/dev/null
}

if [[ $# -eq 0 ]]; then
  echo "usage: $0 COMMAND [ARGUMENT...]" >&2
  exit 2
elif [[ $1 != --inside ]]; then
  [[ -e $tools/.finished ]] || fetch_engine
  exec unshare --net --mount --pid --fork --kill-child --mount-proc "$0" --inside "$@"
fi
shift

export PATH="$tools/usr/sbin:$tools/usr/bin:$tools/bin:$PATH"
export DOCKER_HOST=unix:///run/private-docker.sock
export INVOKE_IMAGE=eks-gate-runtime:local
start_engine
import_image
"$@"
