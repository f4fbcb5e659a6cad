# The construct library. Included by the top-level Makefile.

.PHONY: cdk-build cdk-test cdk-lint cdk-package

test: cdk-test
rust-test: cdk-build
lint: cdk-lint
package: cdk-package

CDK_BIN := node_modules/.bin
CDK_MODULES := cdk/node_modules/.package-lock.json
CDK_LIBRARY := cdk/.jsii
CDK_TEMPLATES := cdk/build/templates/.stamp
CDK_DEBUG_ZIP := cdk/assets/eks-gate-x86_64.zip

export JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION := 20

cdk-build: $(CDK_TEMPLATES)

# CDK's own template validation takes seconds to load, and has already been over the examples.
cdk-test: cdk-build build tools-aws ## Test the CDK library alone
	cd cdk && CDK_VALIDATION=false node --test --test-reporter=spec build/test/*.test.js

cdk-lint: $(CDK_LIBRARY) tools-lint
	cd cdk && $(CDK_BIN)/prettier --log-level warn --check src examples test *.mjs
	cd cdk && $(CDK_BIN)/eslint --max-warnings 0
	mypy --strict --cache-dir target/mypy cdk/scripts

cdk-package: zip cdk-build
	cdk/scripts/package.sh
	cdk/scripts/check-package.sh

$(CDK_MODULES): cdk/package-lock.json
	cd cdk && npm ci --no-audit --no-fund

$(CDK_LIBRARY): $(CDK_MODULES) cdk/package.json cdk/README.md cdk/tsconfig.lib.json $(shell find cdk/src)
	rm -rf $@ cdk/lib
	cd cdk && $(CDK_BIN)/jsii --fail-on-warnings --silence-warnings reserved-word || { rm -f .jsii; exit 1; }

# In a checkout the library's asset is the unoptimised function. Only package.sh puts a release build in its place.
# Tests execute target/debug/bootstrap itself, so a newer one is no reason to synthesize again.
$(CDK_DEBUG_ZIP): | build
	mkdir -p $(@D)
	python3 -m zipfile --create $@ target/debug/bootstrap

$(CDK_TEMPLATES): $(CDK_LIBRARY) cdk/tsconfig.json $(wildcard cdk/examples/*.ts cdk/test/*.ts) | $(CDK_DEBUG_ZIP)
	rm -rf cdk/build
	cd cdk && $(CDK_BIN)/tsc && node build/test/synthesize.js
	touch $@
