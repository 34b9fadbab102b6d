version: "2"
run:
  timeout: 15m
linters:
  default: standard
  # make lint runs go vet itself.
  disable: [govet]
  enable: [bodyclose, depguard, errorlint, gocritic, gosec, misspell, nilerr, noctx, revive, unconvert, unparam]
  settings:
    depguard:
      rules:
        the-decision-is-pure:
          files: ["**/internal/engine/rotation/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/latchkey-dev/latchkey/internal/kube/naming
            - github.com/latchkey-dev/latchkey/internal/report/reason
        only-programs-import-hosts:
          files: ["!**/cmd/**", "!**/testing/**", "!$test"]
          deny:
            - pkg: github.com/latchkey-dev/latchkey/internal/host/standalone
            - pkg: github.com/latchkey-dev/latchkey/internal/host/deckhouse
            - pkg: github.com/latchkey-dev/latchkey/internal/plugin$
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests and build tools start programs and open files by design.
      - path: ^testing/|^release/|^docs/|_test\.go$
        linters: [gosec]
      # These are the names of keys, labels and reasons, not credentials.
      - text: "^G101:"
        linters: [gosec]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/latchkey-dev/latchkey]
