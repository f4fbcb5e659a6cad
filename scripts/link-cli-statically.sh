#!/bin/sh
# A RUSTC_WRAPPER. The CLI shares the function's compiled crates and differs only in how it is linked,
# which Cargo cannot set for one binary. Zig links no static glibc, so the system's compiler does.
if [ "${CARGO_BIN_NAME:-}" = eks-gate ]; then
  exec "$@" -C target-feature=+crt-static -C linker=cc
fi
exec "$@"
