# Run `make` for the list of targets. Tools are fetched into .tools/ as they are needed.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help

TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/bin:$(TOOLS)/venv/bin:$(PATH)

export AWS_EC2_METADATA_DISABLED := true
export CDK_DISABLE_CLI_TELEMETRY := true
export CHECKPOINT_DISABLE := 1
export SAM_CLI_TELEMETRY := 0
export __SAM_CLI_APP_DIR := $(TOOLS)/sam

# Scenarios spend their time waiting, so more of them run at once than there are cores.
TEST_THREADS ?= 6

.PHONY: help build demo conformance test rust-test script-test template-test lint rust-lint script-lint \
	terraform-lint package zip tools clean

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build everything, unoptimised
	cargo build --locked --workspace --all-targets

demo: tools-control-plane build ## Play two races on a real API server, without and with the gate
	@target/debug/examples/demo

conformance: tools-control-plane build ## Run the gate against the rendered charts in OPERATORS=dir
	@target/debug/examples/conformance "$${OPERATORS:?name a folder of rendered charts}"

test: rust-test script-test template-test ## Run every test

rust-test: tools-control-plane tools-aws tools-terraform build
	cargo test --locked --workspace -- --test-threads $(TEST_THREADS)

script-test: tools-aws
	python3 -m unittest discover --start-directory scripts

template-test: tools-aws
	cfn-lint cfn-templates/*.yaml cfn-templates/examples/*.yaml
	sam validate --region us-east-1

lint: rust-lint script-lint terraform-lint ## Run the formatters' checks, the linters and the type checkers

rust-lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings

script-lint: tools-lint tools-aws
	git ls-files -z '*.py' | xargs -0 ruff format --no-cache --config scripts/ruff.toml --check
	git ls-files -z '*.py' | xargs -0 ruff check --no-cache --config scripts/ruff.toml
	mypy --strict --follow-untyped-imports --allow-untyped-calls --cache-dir target/mypy --exclude '/test_' scripts
	git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck

terraform-lint: tools-terraform
	terraform fmt -check -diff -recursive terraform

package: zip ## Build what is deployed, into dist/

zip: tools-package ## Build the function's zip alone; ARCHITECTURE=x86_64 or arm64 picks one
	scripts/package.py $(ARCHITECTURE)

tools: tools-control-plane tools-aws tools-terraform tools-lint tools-package ## Fetch every tool

tools-%:
	@scripts/tools.py $*

clean: ## Remove what was built, and keep the tools
	rm -rf target dist .aws-sam

-include cdk/cdk.mk
