GOLANGCI_LINT ?= golangci-lint
ACTIONLINT ?= actionlint
AS_ROOT ?= sudo
# A command that runs its arguments beside a Docker engine, for a machine that has none.
WITH_DOCKER ?=
# The tests start programs that Go's test cache cannot see, hence -count=1.
TEST = go test -count=1
# Releases are built without cgo, and the journal's memory behaves differently with it.
BENCH = CGO_ENABLED=0 $(TEST) -tags long -run '^$$' -timeout 1h -p 1
LONG_PACKAGES = $(shell go list -tags long ./... | grep -v -e /test/failover -e /test/outside -e /holdfasttest/container -e /test/sharded)

.PHONY: build test test-race test-all test-long test-docker test-root lint vuln bench bench-fleet bench-speed bench-others fuzz demo dist

build:
	go build ./cmd/holdfast

test:
	$(TEST) ./...

# The race detector needs cgo, and so a C compiler. It slows the tests down severalfold.
test-race:
	CGO_ENABLED=1 $(TEST) -race -timeout 20m ./...

test-all: test-long test-docker

test-long:
	$(TEST) -tags long -run '^TestLong[A-Z]' -timeout 20m $(LONG_PACKAGES)
	$(TEST) -tags long -timeout 10m ./test/sharded # alone, or its chunks would hardly move
	$(TEST) -tags long,nopoll -timeout 10m ./broker # as on systems without epoll

# WITH_DOCKER may have no network, so the first two lines fetch what the tests need.
test-docker:
	go mod download
	$(TEST) -tags long -run '^TestLongTheNodeExampleInstalls$$' ./test/outside
	$(WITH_DOCKER) $(TEST) -tags long -timeout 30m -p 1 -v ./internal/testkit/testenv ./holdfasttest/container ./test/outside ./test/failover

# The tests of the systemd units need root. For any other user, test-long skips them.
test-root:
	$(TEST) -tags long -exec '$(AS_ROOT) env "PATH=$(PATH)"' -run '^TestLongAsRoot' -v ./test/install

# The linter caches findings with their absolute paths. Read from another checkout, they would match
# none of the exclusions, so each checkout has a cache of its own.
lint:
	go vet -tags long ./...
	go vet -tags long,nopoll ./broker/...
	GOLANGCI_LINT_CACHE="$(CURDIR)/.cache/lint" $(GOLANGCI_LINT) run
	$(ACTIONLINT) .github/workflows/*.yml

# This asks Go's public vulnerability database, unless VULNFLAGS names another with -db.
vuln:
	go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 $(VULNFLAGS) ./...

bench:
	$(MAKE) --keep-going bench-fleet bench-speed bench-others

bench-fleet:
	$(BENCH) -benchtime 1x -bench Fleet ./test/bench

# CHART=docs/performance.svg also draws the manual's chart.
bench-speed:
	$(BENCH) -benchtime 1x -bench 'Speed|Cost|IdleAcknowledgement' ./test/bench $(if $(CHART),-chart "$(abspath $(CHART))")

bench-others:
	status=0; \
	$(BENCH) -bench Million ./broker/internal/topic ./broker/internal/hub || status=1; \
	$(BENCH) -benchtime 1x -bench . -skip 'Fleet|Speed|Cost|IdleAcknowledgement' ./test/bench ./test/recovery || status=1; \
	$(BENCH) -benchtime 1x -bench 'LedgerViews|Verify' ./internal/console ./internal/ops/audit || status=1; \
	exit $$status

FUZZTIME ?= 10m
fuzz:
	go test -run '^$$' -fuzz FuzzDecode -fuzztime $(FUZZTIME) ./internal/mqtt/wire
	go test -run '^$$' -fuzz FuzzRead -fuzztime $(FUZZTIME) ./envelope
	go test -run '^$$' -fuzz FuzzRule -fuzztime $(FUZZTIME) ./envelope
	go test -run '^$$' -fuzz FuzzPublish -fuzztime $(FUZZTIME) ./ingest

demo:
	go run ./examples/demo

dist:
	go run ./tools/dist
