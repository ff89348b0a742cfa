# Needs Go, make and git. Other tools are fetched once by hack/tools.sh.
SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c

MODULES := . terraform/tofu/github terraform/tofu/githosts examples/operator examples/postgres hack/harness hack/benchmark hack/browsertest
# The harness builds the operator while it runs, which Go's test cache cannot see.
GO_TESTS := $(subst harness test,harness test -count=1,$(MODULES:%='% test'))
# Two modules are tested at a time, as the harness's tests spend most of theirs waiting.
TEST_EACH_MODULE = printf '%s -timeout 30m $(1) ./...\n' $(GO_TESTS) | xargs -P 2 -L 1 go -C
MACHINES := ./terraform/layer ./automation ./terraform/branchplan ./jenkins/lifecycle ./jenkins/userconfig
RACE = $(shell [ "$$(go env CGO_ENABLED)" = 1 ] && command -v "$$(go env CC)" >/dev/null && echo -race)
KUBE := KUBEBUILDER_ASSETS=$$(hack/tools.sh kube); export KUBEBUILDER_ASSETS
TOOLS := $(KUBE); SETTLE_TOFU=$$(hack/tools.sh tofu); SETTLE_GROOVY=$$(hack/tools.sh groovy); SETTLE_GITEA=$$(hack/tools.sh gitea); \
	SETTLE_HELM=$$(hack/tools.sh helm); export SETTLE_TOFU SETTLE_GROOVY SETTLE_GITEA SETTLE_HELM

# A test's name says where it runs.
SLOW := ^TestSlow
# The race detector makes a test many times slower, so it gets only the packages whose goroutines share
# memory. Even there it finds nothing in a search or a sweep, which has one goroutine at a time.
CONCURRENT := $(addprefix ./statemachine/,adapter/... bulkhead controller host internal/... simtest) \
	./jenkins/console ./jenkins/edp ./jenkins/jenkinsio ./terraform/burrito ./terraform/tofu
SEQUENTIAL := Sweep|Explore|Search|BruteForce|Growth
RELEASED := a262462
# Tests and the compiler have small heaps, and would spend much of their time collecting them.
test test-long campaign: export GOGC = 400

.PHONY: help test test-long lint demo explore campaign bench microbench scale fuzz docs install-check apidiff stored-check

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' Makefile

test: ## Run every module's tests, with a real API server
	@$(TOOLS); hack/versions.sh; set -x; \
	$(call TEST_EACH_MODULE,-skip $(SLOW))

test-long: ## Run the slow tests, and the concurrent ones under the race detector
	@$(TOOLS); SETTLE_POSTGRES=$$(hack/tools.sh postgres); export SETTLE_POSTGRES; set -x; \
	$(call TEST_EACH_MODULE,-run $(SLOW)); \
	go test $(RACE) -timeout 30m -skip '$(SLOW)|$(SEQUENTIAL)' $(CONCURRENT); \
	for module in terraform/tofu/github terraform/tofu/githosts; do go -C $$module test $(RACE) -skip '$(SLOW)' ./...; done

# golangci-lint caches a finding with the file's absolute path, and reads //nolint from that path later.
# With one cache for all checkouts it would report files of another checkout, so each has its own.
LINT_CACHE = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/settle/lint-cache/$(firstword $(shell pwd -P | cksum))

lint: ## Run go vet and golangci-lint on every module
	@lint=$$(hack/tools.sh lint); export GOLANGCI_LINT_CACHE="$(LINT_CACHE)"; \
	for module in $(MODULES); do \
		echo "lint $$module"; \
		(cd $$module && go mod tidy -diff && go vet ./... && "$$lint" run --allow-serial-runners ./...); \
	done

demo: ## Find a bug with "settle check", then plan and apply real OpenTofu code through a real API server
	@echo "Building the demo; a first build takes a few minutes."
	@go build -o bin/ ./cmd/settle
	@set -x; bin/settle check examples/findabug || [ $$? = 1 ]
	@echo
	@go -C examples/operator build -o ../../bin/ .
	@go -C hack/harness build -o ../../bin/ ./demo
	@$(KUBE); tofu=$$(hack/tools.sh tofu); exec bin/demo -operator bin/operator -tofu "$$tofu"

explore: ## Search every shipped machine with its full budgets
	@hack/explore.sh $(MACHINES)

campaign: ## Run the simulator's long campaigns, on the oldest and the newest controller-runtime
	@$(TOOLS); SETTLE_OLDEST_GO=$$(hack/tools.sh oldgo); export SETTLE_OLDEST_GO SETTLE_CAMPAIGN=1; set -x; \
	go test -count=1 -p 1 -timeout 60m -v -run '^TestCampaign' ./... | grep -Ev 'no test|^(=== |PASS|testing:)'; \
	go -C hack/benchmark test -count=1 -timeout 60m -v -run '^TestCampaign' -skip OfABinary $$(go list ./statemachine/simtest)

bench: ## Compare settle with hand-written code, and the simulator with envtest and the release; PARTS chooses some
	@$(KUBE); if [ "$(PARTS)" != release ]; then go -C hack/benchmark run . $(PARTS); fi
	@if [ "$(or $(PARTS),release)" = release ]; then hack/simspeed/compare.sh $(RELEASED); fi

BENCHTIME ?= 1s
microbench: ## Run the root module's Go benchmarks for BENCHTIME each, a duration or a count
	@go test -p 1 -timeout 60m -run '^$$' -bench . -benchtime $(BENCHTIME) ./... | grep -Ev 'no test files|^(ok|PASS|goos:|goarch:|cpu:)'

scale: ## Check on a real API server that costs grow no faster than the work
	@go -C examples/operator build -o ../../bin/ .
	@go -C hack/harness build -o ../../bin/ ./scale
	@$(KUBE); bin/scale -operator bin/operator; go -C hack/benchmark run . linear linear-jobs

FUZZTIME ?= 10000x
fuzz: ## Fuzz every parser for FUZZTIME each, a count or a duration
	@git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=': ' read -r file _ target; do \
		echo "$$file $$target"; \
		go -C "$$(dirname "$$file")" test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s . | tail -n 20; \
	done

docs: ## Refill the code blocks and diagrams in the docs
	@go run ./hack/docs

install-check: ## Install HEAD outside the checkout, as a user would, and run the examples
	@hack/install-check.sh

BASE ?= $(RELEASED)
apidiff: ## Fail if a name in the manual of BASE, by default the release, has changed and is not in CHANGELOG.md
	@hack/apidiff.sh "$(BASE)"

stored-check: ## Fail if a sample of a stored format has changed since BASE
	@changed=$$(git diff --name-status --no-renames --diff-filter=a "$(BASE)" -- '*/testdata/stored/*'); \
	if [ -n "$$changed" ]; then printf 'Restore these samples, and add new files instead:\n%s\n' "$$changed"; exit 1; fi; \
	echo "No stored sample has changed since $(BASE)."
