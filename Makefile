# One set of flags for every build, so that all share a cache and each is reproducible.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath -buildvcs=false

VERSION ?= v0.0.0-dev
CHANNEL ?= stable
RUNS ?= 256
SEED ?= 0
ARCHS ?= amd64,arm64
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

TOOLS := $(CURDIR)/.tools
E2E := go test -count=1 -timeout=25m -parallel=4 -v ./testing/e2e
# What Deckhouse 1.74 pins. The standalone host's own version is in go.mod.
OPERATOR_VERSION := v1.17.12
OPERATOR := $(TOOLS)/addon-operator-$(OPERATOR_VERSION)/addon-operator
LINT_VERSION := 2.12.2
LINT := $(TOOLS)/golangci-lint-$(LINT_VERSION)/bin/golangci-lint
# A shared cache would answer with the paths of another clone, which no path rule matches.
export GOLANGCI_LINT_CACHE := $(TOOLS)/golangci-lint-cache

.PHONY: help build demo dev test unit cluster-test chaos race race-cache bench lint generate bundle publish image chart plugin agent addon-operator

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-13s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the programs into bin/
	go build -o bin/ ./cmd/...

demo: build ## Watch Latchkey work against a throwaway control plane
	@go run ./testing/demo

dev: build ## Run a throwaway control plane and Latchkey until interrupted
	@go run ./testing/demo -stay

test: unit ## Run every test, the end-to-end ones on both hosts, and a little chaos
	$(E2E)
	LATCHKEY_TEST_HOST=deckhouse $(E2E)
	$(MAKE) --jobs=2 --output-sync chaos race RUNS=8 SEED=16

unit: ## Run the tests that need no API server
	go test $$(go list ./... | grep -v -e /testing/e2e -e /testing/chaos -e /testing/cluster)

cluster-test: build ## Install the image in a kubeadm cluster with real nodes, which needs root
	go test -count=1 -timeout=20m -v ./testing/cluster

chaos: build ## Run RUNS seeded fault scenarios, from SEED on
	go test -count=1 -timeout=2h -v ./testing/chaos -runs=$(RUNS) -seed=$(SEED)

# These seeds have a restore and a hostile tenant.
race: ## Run a little chaos with the race detector, which needs a C compiler
	CGO_ENABLED=1 go build -race -o bin/race/ ./cmd/latchkey
	go test -count=1 -timeout=30m -v ./testing/chaos -run=TestChaos -runs=5 -seed=11 -program=bin/race/latchkey

# Compiles what race needs ahead of time.
race-cache:
	CGO_ENABLED=1 go build -race -o /dev/null ./cmd/latchkey

bench: build bundle addon-operator ## Measure both hosts against a bare client
	go run ./testing/bench
	@echo 'Under addon-operator with the bundle, as in Deckhouse:'
	go run ./testing/bench -only=workloads,nodes,targets -addon-operator=dist/addon-operator

lint: $(LINT) ## Type-check and lint all code
	go build ./...
	go vet ./...
	$(LINT) run

generate: ## Rewrite the generated files
	go generate ./...

bundle: ## Write the Deckhouse module into dist/latchkey/, and its gateway's image beside it
	go run ./release bundle --version=$(VERSION)

publish: bundle ## Push the module to REPO as VERSION, and point each CHANNEL (a,b) at it
	go run ./release publish --version=$(VERSION) --repo=$(REPO) --channel=$(CHANNEL)

image: ## Build the image for ARCHS into dist/, or push it as IMAGE
	go run ./release image --version=$(VERSION) --archs=$(ARCHS) --push=$(IMAGE)

chart: ## Pack the Helm chart into dist/, and with REPO push it there
	go run ./release chart --version=$(VERSION) --repo=$(REPO)

plugin: ## Build the kubectl plugin's archives for PLATFORMS into dist/
	$(call archives,kubectl-latchkey)

agent: ## Build the agent's archives for PLATFORMS into dist/
	$(call archives,latchkey-agent)

define archives
for platform in $(PLATFORMS); do \
	GOOS=$${platform%-*} GOARCH=$${platform#*-} go build -o dist/$$platform/ \
		-ldflags '-s -w -X github.com/latchkey-dev/latchkey/internal/report/version.release=$(VERSION)' ./cmd/$(1) && \
	tar -czf dist/$(1)-$$platform.tar.gz LICENSE -C dist/$$platform $(1) || exit; \
done
endef

# The stand-in for Deckhouse's controller, in the tests and the benchmarks.
addon-operator: $(OPERATOR)
	mkdir -p dist && ln -sf $(OPERATOR) dist/addon-operator

# A copy of go.mod keeps most packages at the versions that are already compiled.
$(OPERATOR):
	mkdir -p $(@D) && cp go.mod go.sum $(@D)
	go get -modfile=$(@D)/go.mod github.com/flant/addon-operator/cmd/addon-operator@$(OPERATOR_VERSION)
	go build -modfile=$(@D)/go.mod -o $@ github.com/flant/addon-operator/cmd/addon-operator

$(LINT):
	if command -v micromamba >/dev/null; then \
		micromamba create --quiet --yes --prefix $(dir $(@D)) --override-channels --channel conda-forge golangci-lint=$(LINT_VERSION); \
	else \
		GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); \
	fi
