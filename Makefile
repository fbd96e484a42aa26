# The guest architectures that the binary can boot.
GUEST_ARCHES ?= $(shell go env GOARCH)
PREFIX ?= $(HOME)/.local
# A regular expression for the groups of benchmarks to run; all by default.
ONLY ?=

GUEST_DIR := cmd/internal/guestprogram/built
ifeq ($(shell uname -s),Linux)
QEMU := qemu-system-$(shell uname -m)
LINUX_TOOLS := kmod fish
ARM_QEMU := qemu-system-aarch64
else
SIGN := codesign --force --sign - --entitlements launcher/internal/vm/vz/entitlements.plist bin/bromure
endif
VM_TESTS := ./cmd/internal/dev/e2e ./launcher/internal/vm/conformance
UNIT_TESTS = $(shell go list ./... | grep -v -e /e2e$$ -e /conformance$$ -e /darwincheck$$)
# One cache serves all VM tests and outlives them, so the image is built once.
export BROMURE_TEST_CACHE ?= $(HOME)/.cache/bromure-test
export BROMURE_TEST_BINARY := $(CURDIR)/bin/bromure

.PHONY: build guest install demo test lint test-unit test-fuzz test-vm test-race-vm test-long test-install bench generate snapshot picture clean

build: guest
	go build -tags embedguest -o bin/bromure ./cmd/bromure
	$(SIGN)

guest:
	@for arch in $(GUEST_ARCHES); do \
		CGO_ENABLED=0 GOOS=linux GOARCH=$$arch go build -ldflags='-s -w' \
			-o $(GUEST_DIR)/bromure-guest-$$arch ./cmd/bromure-guest || exit; \
	done

install: build
	@.ci/install git $(QEMU)
	install -d "$(PREFIX)/bin"
	install bin/bromure "$(PREFIX)/bin/bromure"

demo: build
	@.ci/install git $(QEMU)
	testdata/demo/run "$(CURDIR)/bin/bromure"

test:
	@.ci/install gcc git git-lfs curl ssh python3 zsh $(LINUX_TOOLS) $(QEMU)
	$(MAKE) lint test-unit test-fuzz test-vm

lint: guest
	@.ci/install golangci-lint actionlint
	go vet -tags long,install ./...
	go vet -tags embedguest ./cmd/internal/guestprogram
	bin/golangci-lint run --build-tags long,install
	bin/actionlint

test-unit:
	go test -race $(UNIT_TESTS)
	go test -count 1 ./cmd/internal/dev/darwincheck

fuzz = go test -run '^$$' -fuzz '^$(2)$$' -fuzztime 5000x -fuzzminimizetime 10x $(1)
test-fuzz:
	$(call fuzz,./sync/change,FuzzReceive)
	$(call fuzz,./guest/wire,FuzzMessages)
	$(call fuzz,./guest/wire,FuzzFrames)
	$(call fuzz,./guest/wire,FuzzSession)

# Go's test cache cannot see the binary's sources, and two cores run one VM at a time.
test-vm: build
	go test -count 1 -p 1 -timeout 1h -v $(VM_TESTS)

# The command and the supervisor have their concurrency tested only in whole runs.
test-race-vm: guest
	go build -race -tags embedguest -o bin/bromure-race ./cmd/bromure
	BROMURE_TEST_BINARY=$(CURDIR)/bin/bromure-race go test -count 1 -v -run 'Pipe|Signals|ComesAndGoes|Ports|PresetsSay' ./cmd/internal/dev/e2e

test-long:
	@.ci/install gcc git git-lfs curl zsh $(LINUX_TOOLS) $(ARM_QEMU) $(QEMU)
	$(MAKE) build GUEST_ARCHES="amd64 arm64"
	go test -count 1 -timeout 30m -run Gigabyte ./launcher/internal/egress
	go test -count 1 -p 1 -timeout 4h -v -tags long $(VM_TESTS)
	$(MAKE) test-race-vm
	[ -z "$(QEMU)" ] || $(MAKE) test-install

test-install: build
	@[ -n "$(QEMU)" ] || { echo "test-install needs Linux" >&2; exit 1; }
	@.ci/install goreleaser git $(QEMU)
	bin/goreleaser check
	go test -count 1 -timeout 1h -v -tags install -run TestInstalled ./cmd/internal/dev/e2e

bench: build
	@.ci/install git npm bwrap socat rg $(QEMU)
	[ -d bin/node_modules/e2b ] || npm install --prefix bin --no-audit --no-fund @anthropic-ai/sandbox-runtime@0.0.78 e2b@2.52.0
	CGO_ENABLED=0 go build -ldflags='-s -w' -o bin/bare-init ./launcher/internal/dev/bareboot/init
	go build -o bin/ ./launcher/internal/dev/bareboot ./cmd/internal/dev/bench
	bin/bench -only '$(ONLY)'
	[ -n '$(ONLY)' ] || go test -run '^$$' -bench 'Review|2GB|ShellInit' -benchtime 3x -p 1 ./cmd/internal/review ./sync/apply ./cmd/internal/dev/e2e
	[ -n '$(ONLY)' ] || go test -run '^$$' -bench PeakMemory -benchtime 1x ./sync/apply

generate:
	go run ./cmd/internal/dev/generate completions completions
	go run ./cmd/internal/dev/generate reference docs/reference

snapshot:
	@.ci/install goreleaser
	bin/goreleaser release --snapshot --clean

picture: build
	testdata/demo/picture "$(CURDIR)/bin/bromure"

clean:
	rm -rf bin dist $(GUEST_DIR)
