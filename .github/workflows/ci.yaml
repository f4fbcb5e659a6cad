name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      matrix:
        part: [test, release]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - name: Install Rust
        run: rustup toolchain install 1.95 --component clippy,rustfmt && rustup default 1.95
      - name: Add arm64
        if: matrix.part == 'release'
        run: rustup target add aarch64-unknown-linux-gnu
      - run: .ci/run ${{ matrix.part }}
      - uses: actions/upload-artifact@v4
        if: matrix.part == 'release'
        with:
          name: dist
          path: dist

  publish:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Publish the files that were tested
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          test -f "dist/cdk-eks-gate-${GITHUB_REF_NAME#v}.tgz" || { echo "The tag is not the version."; exit 1; }
          gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
