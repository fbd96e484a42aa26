# The Mac builds need Apple's SDK, so a release is made on a Mac. Anywhere else
# this makes the Linux artefacts alone. See CONTRIBUTING.md.
version: 2
project_name: bromure

before:
  hooks:
    - make guest GUEST_ARCHES="amd64 arm64"
    - rm -rf bin/man
    - sh -c 'CGO_ENABLED=0 SOURCE_DATE_EPOCH=$(git log -1 --format=%ct) go run ./cmd/internal/dev/generate man bin/man'
    - gzip -9nr bin/man

builds:
  - &build
    id: linux-amd64
    main: ./cmd/bromure
    goos: [linux]
    goarch: [amd64]
    env: [CGO_ENABLED=0]
    tags: [embedguest]
    flags: [-trimpath]
    ldflags: ["-s -w -X bromure/cmd/internal/cli.stampedVersion={{ .Version }}"]
    # In a repository with no remote, goreleaser knows no commit.
    mod_timestamp: "{{ if gt .CommitTimestamp 0 }}{{ .CommitTimestamp }}{{ end }}"
  - <<: *build
    id: linux-arm64
    goarch: [arm64]
  - <<: *build
    id: macos
    skip: '{{ ne .Runtime.Goos "darwin" }}'
    goos: [darwin]
    goarch: [amd64, arm64]
    env: [CGO_ENABLED=1, MACOSX_DEPLOYMENT_TARGET=13.0]
    hooks:
      post:
        - >-
          codesign --force --sign "{{ envOrDefault "CODESIGN_IDENTITY" "-" }}"
          --entitlements launcher/internal/vm/vz/entitlements.plist "{{ .Path }}"

archives:
  - formats: [tar.gz]
    files:
      - README.md
      - completions/*
      - docs
      - { src: bin/man/*, dst: man, strip_parent: true }

nfpms:
  - &package
    id: amd64
    ids: [linux-amd64]
    package_name: bromure
    file_name_template: "{{ .ConventionalFileName }}"
    description: &description Run a coding agent in a disposable VM, and review its work before it lands
    maintainer: '{{ envOrDefault "PACKAGE_MAINTAINER" "Bromure maintainers <maintainers@example.com>" }}'
    section: devel
    formats: [deb, rpm]
    recommends: [git]
    contents:
      - { src: completions/bromure.bash, dst: /usr/share/bash-completion/completions/bromure }
      - { src: completions/bromure.fish, dst: /usr/share/fish/vendor_completions.d/bromure.fish }
      - { src: completions/_bromure, dst: /usr/share/zsh/vendor-completions/_bromure, packager: deb }
      - { src: completions/_bromure, dst: /usr/share/zsh/site-functions/_bromure, packager: rpm }
      - { src: bin/man/*, dst: /usr/share/man/man1/ }
      - { src: docs, dst: /usr/share/doc/bromure/docs, type: tree }
      - { src: README.md, dst: /usr/share/doc/bromure/README.md }
    # The rpm names QEMU by its path, since each distribution packages it differently.
    overrides:
      deb: { dependencies: [qemu-system-x86, ca-certificates] }
      rpm: { dependencies: [/usr/bin/qemu-system-x86_64, ca-certificates] }
  - <<: *package
    id: arm64
    ids: [linux-arm64]
    overrides:
      deb: { dependencies: [qemu-system-arm, ca-certificates] }
      rpm: { dependencies: [/usr/bin/qemu-system-aarch64, ca-certificates] }

homebrew_casks:
  - description: *description
    homepage: '{{ envOrDefault "GITHUB_SERVER_URL" "https://example.com" }}/{{ envOrDefault "GITHUB_REPOSITORY" "bromure" }}'
    repository:
      owner: &owner '{{ envOrDefault "GITHUB_REPOSITORY_OWNER" "example" }}'
      name: homebrew-tap
      token: "{{ .Env.HOMEBREW_TAP_TOKEN }}"
    skip_upload: '{{ if isEnvSet "HOMEBREW_TAP_TOKEN" }}auto{{ else }}true{{ end }}'
    manpages: [man/bromure.1.gz, man/bromure-run.1.gz]
    completions:
      bash: completions/bromure.bash
      zsh: completions/_bromure
      fish: completions/bromure.fish
    caveats: >-
      bromure is not notarized, so macOS asks you to allow its first run under
      System Settings, Privacy & Security. On Linux, install QEMU too.

checksum:
  name_template: checksums.txt

release:
  github:
    owner: *owner
    name: bromure

changelog:
  use: git
