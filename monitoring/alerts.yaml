# Times are compared with that of the scrape, not of the evaluation, so that a
# ttl shorter than the scrape interval does not look overdue.
groups:
  - name: latchkey
    rules:
      - alert: LatchkeyRenewalOverdue
        expr: timestamp(latchkey_credential_renewal_timestamp_seconds) - latchkey_credential_renewal_timestamp_seconds > 60
        for: 5m
        labels: {severity: warning, severity_level: "6"}
        annotations:
          summary: "The credential of {{ $labels.source_kind }} {{ $labels.source_name }} in Secret {{ $labels.secret }} is not being renewed."
          runbook_url: https://github.com/latchkey-dev/latchkey/blob/main/docs/runbook.md#latchkeyrenewaloverdue
      - alert: LatchkeyCredentialExpiring
        expr: >-
          timestamp(latchkey_credential_renewal_timestamp_seconds) - latchkey_credential_renewal_timestamp_seconds
          > clamp_min((latchkey_credential_expiration_timestamp_seconds - latchkey_credential_renewal_timestamp_seconds) / 2, 60)
        for: 1m
        labels: {severity: critical, severity_level: "4"}
        annotations:
          summary: "The credential of {{ $labels.source_kind }} {{ $labels.source_name }} in Secret {{ $labels.secret }} is close to expiry, or past it."
          runbook_url: https://github.com/latchkey-dev/latchkey/blob/main/docs/runbook.md#latchkeycredentialexpiring
      - alert: LatchkeySourceRefused
        expr: latchkey_credential_problem{reason!~"Suspended|Disabled|Ended|RevokeFailed"}
        for: 10m
        labels: {severity: warning, severity_level: "6"}
        annotations:
          summary: "{{ $labels.source_kind }} {{ $labels.source_name }} does not get what it asks for: {{ $labels.reason }}."
          runbook_url: https://github.com/latchkey-dev/latchkey/blob/main/docs/runbook.md#latchkeysourcerefused
      - alert: LatchkeyRevocationPending
        expr: latchkey_credential_problem{reason="RevokeFailed"}
        for: 1m
        labels: {severity: critical, severity_level: "3"}
        annotations:
          summary: "Tokens of {{ $labels.source_kind }} {{ $labels.source_name }} that should be dead may still work."
          runbook_url: https://github.com/latchkey-dev/latchkey/blob/main/docs/runbook.md#latchkeyrevocationpending
      - alert: LatchkeySettingsInvalid
        expr: latchkey_settings_valid == 0
        labels: {severity: warning, severity_level: "6"}
        annotations:
          summary: Latchkey's settings have a mistake, so the change that brought it is not in force.
          runbook_url: https://github.com/latchkey-dev/latchkey/blob/main/docs/runbook.md#latchkeysettingsinvalid
      - alert: LatchkeyNotRunning
        expr: >-
          time() - max by (name) (latchkey_hook_last_success_timestamp_seconds) > 300
          or absent(latchkey_hook_last_success_timestamp_seconds)
        for: 5m
        labels: {severity: critical, severity_level: "4"}
        annotations:
          summary: Latchkey or one of its hooks is not running, so credentials are neither renewed nor revoked.
          runbook_url: https://github.com/latchkey-dev/latchkey/blob/main/docs/runbook.md#latchkeynotrunning
      # A client tries again, so a few failures among granted logins have harmed nobody.
      - alert: LatchkeyGatewayLoginsFailing
        expr: >-
          sum(increase(latchkey_gateway_logins_total{result="failed"}[15m])) > 5
          or (sum(increase(latchkey_gateway_logins_total{result="failed"}[15m])) > 0
          unless sum(increase(latchkey_gateway_logins_total{result="granted"}[15m])) > 0)
        for: 5m
        labels: {severity: critical, severity_level: "4"}
        annotations:
          summary: Latchkey's gateway cannot make tokens for valid logins.
          runbook_url: https://github.com/latchkey-dev/latchkey/blob/main/docs/runbook.md#latchkeygatewayloginsfailing
      - alert: LatchkeyGatewayIssuerUnreachable
        expr: min by (issuer) (latchkey_gateway_issuer_up) == 0
        for: 10m
        labels: {severity: warning, severity_level: "6"}
        annotations:
          summary: "Latchkey's gateway cannot fetch the keys of the issuer {{ $labels.issuer }}."
          runbook_url: https://github.com/latchkey-dev/latchkey/blob/main/docs/runbook.md#latchkeygatewayissuerunreachable
      - alert: LatchkeyGatewayCertificateExpiring
        expr: min(latchkey_gateway_certificate_expiration_timestamp_seconds) - time() < 7 * 86400
        for: 10m
        labels: {severity: warning, severity_level: "5"}
        annotations:
          summary: The certificate of Latchkey's gateway expires within a week, or has expired.
          runbook_url: https://github.com/latchkey-dev/latchkey/blob/main/docs/runbook.md#latchkeygatewaycertificateexpiring
      - alert: LatchkeyGatewayDown
        expr: max(latchkey_gateway_enabled) == 1 unless max(latchkey_gateway_ready) == 1
        for: 5m
        labels: {severity: critical, severity_level: "4"}
        annotations:
          summary: Latchkey's gateway is enabled and has no ready replica, so nobody can log in.
          runbook_url: https://github.com/latchkey-dev/latchkey/blob/main/docs/runbook.md#latchkeygatewaydown
