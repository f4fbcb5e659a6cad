#!/usr/bin/env bash
# Installs the CLI by each route in docs/install.md, and uses it away from the checkout.
# The Git route installs the last commit.
set -euo pipefail

checkout="$(cd "$(dirname "$0")/.." && pwd)"
build="$checkout/target/install"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

install_and_use() {
  local cli="$scratch/root/bin/eks-gate" status=0
  rm -rf root
  # The routes share their compiled dependencies. Cargo would also share the program itself.
  cargo clean --quiet --manifest-path "$checkout/Cargo.toml" --package eks-gate --target-dir "$build"
  cargo install --locked "$@" --bin eks-gate --root root --debug --target-dir "$build"

  test "$(ls root/bin)" = eks-gate
  "$cli" --version
  echo 'Checks: [{Type: Crd, Name: widgets.example.com}]' >spec.yaml
  "$cli" validate spec.yaml
  echo 'Checks: [{Type: Crd, Nme: widgets.example.com}]' >spec.yaml
  "$cli" validate spec.yaml || status=$?
  test "$status" -eq 2
  "$cli" schema | python3 -m json.tool >/dev/null
}

install_and_use --path "$checkout/handler"
install_and_use --git "file://$checkout" eks-gate
echo "Both routes gave a working eks-gate."
