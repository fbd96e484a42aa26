name: test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}-${{ github.event_name }}
  cancel-in-progress: true

env:
  BROMURE_TEST_CACHE: ${{ github.workspace }}/bin/test-cache

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Keep the guest's image
        uses: actions/cache@v4
        with:
          path: bin/test-cache/bromure/images
          key: image-${{ runner.arch }}-${{ hashFiles('launcher/internal/disk/image/**') }}
      - run: make build
      # It installs QEMU and whatever else is missing.
      - run: make test
      - name: Run the long tests and the install checks
        if: runner.arch == 'X64' && (github.event_name == 'schedule' || github.event_name == 'workflow_dispatch')
        run: make test-long

  macos:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: make build
      - name: Check that the binary is signed for virtualization
        run: |
          codesign --verify bin/bromure
          codesign --display --entitlements - bin/bromure | grep com.apple.security.virtualization
      - run: go vet ./...
      - name: Run the tests that need no VM
        run: go list ./... | grep -v -e /e2e -e /conformance | xargs go test
      # A hosted runner is itself a VM, and those on Apple silicon cannot nest another.
      - name: Look for virtualization
        id: host
        run: echo "virtualizes=$(sysctl -n kern.hv_support)" >>"$GITHUB_OUTPUT"
      - name: Run real VMs
        if: steps.host.outputs.virtualizes == '1'
        run: |
          go test -count=1 -timeout 30m ./launcher/internal/vm/conformance
          XDG_CACHE_HOME="$BROMURE_TEST_CACHE" bin/bromure doctor --self-test
      - name: Say that no VM ran
        if: steps.host.outputs.virtualizes != '1'
        run: echo "::warning::This runner cannot start a VM, so the backend was built and not run."
