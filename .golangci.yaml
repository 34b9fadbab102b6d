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
        # Imports run one way. Each rule names what a layer may import of Latchkey's, so a new folder is refused until it has a place.
        # A name that ends in $ is that package alone, without those below it.
        leaves:
          list-mode: lax
          files: ["**/internal/kube/**", "**/internal/report/**", "!$test"]
          deny: &own
            - pkg: github.com/latchkey-dev/latchkey/internal
            - pkg: github.com/latchkey-dev/latchkey/testing
          allow:
            - github.com/latchkey-dev/latchkey/internal/kube
            - github.com/latchkey-dev/latchkey/internal/report
        engine:
          list-mode: lax
          files: ["**/internal/engine/**", "!$test"]
          deny: *own
          allow:
            - github.com/latchkey-dev/latchkey/internal/kube
            - github.com/latchkey-dev/latchkey/internal/report
            - github.com/latchkey-dev/latchkey/internal/engine
            - github.com/latchkey-dev/latchkey/internal/settings/duration
        settings:
          list-mode: lax
          files: ["**/internal/settings/**", "!$test"]
          deny: *own
          allow:
            - github.com/latchkey-dev/latchkey/internal/kube
            - github.com/latchkey-dev/latchkey/internal/report
            - github.com/latchkey-dev/latchkey/internal/engine/rotation
            - github.com/latchkey-dev/latchkey/internal/settings
            - github.com/latchkey-dev/latchkey/internal/gateway/table
        issuers:
          list-mode: lax
          files: ["**/internal/issuer/**", "!$test"]
          deny: *own
          allow:
            - github.com/latchkey-dev/latchkey/internal/kube
            - github.com/latchkey-dev/latchkey/internal/report
            - github.com/latchkey-dev/latchkey/internal/engine
            - github.com/latchkey-dev/latchkey/internal/settings
        binding-and-source:
          list-mode: lax
          files: ["**/internal/binding/**", "**/internal/source/**", "!$test"]
          deny: *own
          allow:
            - github.com/latchkey-dev/latchkey/internal/kube
            - github.com/latchkey-dev/latchkey/internal/report
            - github.com/latchkey-dev/latchkey/internal/engine
            - github.com/latchkey-dev/latchkey/internal/settings
            - github.com/latchkey-dev/latchkey/internal/issuer
            - github.com/latchkey-dev/latchkey/internal/binding
        the-descriptor:
          list-mode: lax
          files: ["**/internal/capability/*.go", "!$test"]
          deny: *own
          allow:
            - github.com/latchkey-dev/latchkey/internal/kube
            - github.com/latchkey-dev/latchkey/internal/report
            - github.com/latchkey-dev/latchkey/internal/engine
            - github.com/latchkey-dev/latchkey/internal/settings
            - github.com/latchkey-dev/latchkey/internal/issuer
            - github.com/latchkey-dev/latchkey/internal/binding
            - github.com/latchkey-dev/latchkey/internal/source
        capabilities:
          list-mode: lax
          files: ["**/internal/capability/*/**", "!$test"]
          deny: *own
          allow:
            - github.com/latchkey-dev/latchkey/internal/kube
            - github.com/latchkey-dev/latchkey/internal/report
            - github.com/latchkey-dev/latchkey/internal/engine
            - github.com/latchkey-dev/latchkey/internal/settings
            - github.com/latchkey-dev/latchkey/internal/issuer
            - github.com/latchkey-dev/latchkey/internal/binding
            - github.com/latchkey-dev/latchkey/internal/source
            - github.com/latchkey-dev/latchkey/internal/capability
            - github.com/latchkey-dev/latchkey/internal/gateway/exchange
            - github.com/latchkey-dev/latchkey/internal/gateway/table
        hooks:
          list-mode: lax
          files: ["**/hooks/*.go", "!$test"]
          deny: *own
          allow:
            - github.com/latchkey-dev/latchkey/internal/kube
            - github.com/latchkey-dev/latchkey/internal/report
            - github.com/latchkey-dev/latchkey/internal/engine
            - github.com/latchkey-dev/latchkey/internal/settings
            - github.com/latchkey-dev/latchkey/internal/binding
            - github.com/latchkey-dev/latchkey/internal/capability$
        hosts:
          list-mode: lax
          files: ["**/internal/host/**", "!$test"]
          deny: *own
          allow:
            - github.com/latchkey-dev/latchkey/internal/kube
            - github.com/latchkey-dev/latchkey/internal/report
            - github.com/latchkey-dev/latchkey/internal/engine/rotation
            - github.com/latchkey-dev/latchkey/internal/settings
            - github.com/latchkey-dev/latchkey/internal/binding
            - github.com/latchkey-dev/latchkey/internal/capability$
            - github.com/latchkey-dev/latchkey/internal/host
        # The commands join, connect and audit are each about one capability.
        plugin:
          list-mode: lax
          files: ["**/internal/plugin/**", "!**/plugin/join.go", "!**/plugin/connect*.go", "!**/plugin/audit/**", "!$test"]
          deny: *own
          allow:
            - github.com/latchkey-dev/latchkey/internal/kube
            - github.com/latchkey-dev/latchkey/internal/report
            - github.com/latchkey-dev/latchkey/internal/engine
            - github.com/latchkey-dev/latchkey/internal/settings
            - github.com/latchkey-dev/latchkey/internal/issuer
            - github.com/latchkey-dev/latchkey/internal/source
            - github.com/latchkey-dev/latchkey/internal/capability$
            - github.com/latchkey-dev/latchkey/internal/plugin
            - github.com/latchkey-dev/latchkey/internal/privatefile
            - github.com/latchkey-dev/latchkey/internal/gateway/table
        # These two are programs of their own, and stay small: they link neither addon-operator nor Helm.
        gateway-and-agent:
          list-mode: lax
          files: ["**/internal/gateway/**", "**/internal/agent/**", "!$test"]
          deny:
            - pkg: github.com/latchkey-dev/latchkey/internal
            - pkg: github.com/latchkey-dev/latchkey/testing
            - pkg: github.com/flant
            - pkg: github.com/deckhouse
            - pkg: sigs.k8s.io/controller-runtime
          allow:
            - github.com/latchkey-dev/latchkey/internal/kube/cluster
            - github.com/latchkey-dev/latchkey/internal/kube/kubeconfig
            - github.com/latchkey-dev/latchkey/internal/kube/naming
            - github.com/latchkey-dev/latchkey/internal/kube/probe
            - github.com/latchkey-dev/latchkey/internal/kube/secret
            - github.com/latchkey-dev/latchkey/internal/report/version
            - github.com/latchkey-dev/latchkey/internal/gateway
            - github.com/latchkey-dev/latchkey/internal/agent
            - github.com/latchkey-dev/latchkey/internal/privatefile
        a-new-layer-needs-a-rule:
          files:
            - "**/internal/**"
            - "!**/internal/{kube,report,engine,settings,issuer,binding,source,capability,host,plugin,gateway,agent}/**"
            - "!$test"
          deny: *own
        only-programs-have-the-list:
          files: ["**/internal/**", "!$test"]
          deny:
            - pkg: github.com/latchkey-dev/latchkey/internal/capability/builtin
        only-hosts-import-hosts:
          files: ["**/internal/**", "!**/internal/host/**", "!$test"]
          deny:
            - pkg: github.com/latchkey-dev/latchkey/internal/host
            - pkg: github.com/latchkey-dev/latchkey/hooks
            - pkg: github.com/flant/shell-operator
            - pkg: helm.sh/helm
        the-decision-is-pure:
          files: ["**/internal/engine/rotation/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/latchkey-dev/latchkey/internal/kube/naming
            - github.com/latchkey-dev/latchkey/internal/report/reason
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests and build tools start programs and open files by design.
      - path: ^testing/|^release/|^docs/|^deploy/|_test\.go$
        linters: [gosec]
      # These are the names of keys, labels and reasons, not credentials.
      - text: "^G101:"
        linters: [gosec]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/latchkey-dev/latchkey]
