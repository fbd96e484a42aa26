version: "2"
run:
  tests: true
  timeout: 15m
  allow-serial-runners: true
linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - predeclared
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        detect:
          files: ["${base-path}/detect/**"]
          deny:
            - { pkg: "bromure/cmd", desc: "imports run cmd, launcher, sync, detect" }
            - { pkg: "bromure/launcher", desc: "imports run cmd, launcher, sync, detect" }
            - { pkg: "bromure/sync", desc: "imports run cmd, launcher, sync, detect" }
            - { pkg: "bromure/guest", desc: "imports run cmd, launcher, sync, detect" }
        sync:
          files: ["${base-path}/sync/**"]
          deny:
            - { pkg: "bromure/cmd", desc: "imports run cmd, launcher, sync, detect" }
            - { pkg: "bromure/launcher", desc: "imports run cmd, launcher, sync, detect" }
            - { pkg: "bromure/guest", desc: "imports run cmd, launcher, sync, detect" }
        launcher:
          files: ["${base-path}/launcher/**", "!$test"]
          deny:
            - { pkg: "bromure/cmd", desc: "imports run cmd, launcher, sync, detect" }
            - { pkg: "bromure/guest$", desc: "the host sees only guest/wire" }
        guest:
          files: ["${base-path}/guest/**"]
          deny:
            - { pkg: "bromure/cmd", desc: "the guest shares only sync/change with the host" }
            - { pkg: "bromure/launcher", desc: "the guest shares only sync/change with the host" }
            - { pkg: "bromure/detect", desc: "the guest shares only sync/change with the host" }
        product:
          files: ["!**/dev/**", "!**/launchertest/**", "!$test"]
          deny:
            - { pkg: "bromure/cmd/internal/dev", desc: "only tests and tools may use it" }
            - { pkg: "bromure/launcher/internal/dev", desc: "only tests and tools may use it" }
            - { pkg: "bromure/launcher/launchertest", desc: "only tests and tools may use it" }
            - { pkg: "bromure/launcher/internal/vm/fake", desc: "only tests and tools may use it" }
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
