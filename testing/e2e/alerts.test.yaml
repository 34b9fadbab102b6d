# For promtool test rules. Each alert fires, and then clears.
rule_files: [../../monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a renewal that is due at 10m happens at 40m, ten minutes before the expiry
    interval: 1m
    input_series:
      - {series: 'latchkey_credential_renewal_timestamp_seconds{source_name="a"}', values: 600x39 6000x10}
      - {series: 'latchkey_credential_expiration_timestamp_seconds{source_name="a"}', values: 3000x39 8400x10}
      - {series: 'latchkey_hook_last_success_timestamp_seconds{name="h"}', values: 0+60x50}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 15m}
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="LatchkeyRenewalOverdue"}', value: 1}]
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="LatchkeyRenewalOverdue"}', value: 1}
          - {labels: '{alertname="LatchkeyCredentialExpiring"}', value: 1}
      - {expr: *firing, eval_time: 42m}

  - name: healthy rotations, at a ttl far below the scrape interval and at a long one
    interval: 2m
    input_series:
      - {series: 'latchkey_credential_renewal_timestamp_seconds{source_name="20s"}', values: -4+120x30}
      - {series: 'latchkey_credential_expiration_timestamp_seconds{source_name="20s"}', values: 1+120x30}
      - {series: 'latchkey_credential_renewal_timestamp_seconds{source_name="1y"}', values: 1195x10 15769200x20}
      - {series: 'latchkey_credential_expiration_timestamp_seconds{source_name="1y"}', values: 15769200x10 31537200x20}
      - {series: 'latchkey_credential_problem{source_name="paused", reason="Suspended"}', values: 1x30}
      - {series: 'latchkey_hook_last_success_timestamp_seconds{name="h"}', values: 0+120x30}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS[1h])', eval_time: 1h}

  - name: a refusal and a revocation that both end at 20m
    interval: 1m
    input_series:
      - {series: 'latchkey_credential_problem{source_name="a", reason="NoConsent"}', values: 1x19 stale}
      - {series: 'latchkey_credential_problem{source_name="b", reason="RevokeFailed"}', values: 1x19 stale}
      - {series: 'latchkey_hook_last_success_timestamp_seconds{name="h"}', values: 0+60x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples: [{labels: '{alertname="LatchkeyRevocationPending"}', value: 1}]
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="LatchkeyRevocationPending"}', value: 1}
          - {labels: '{alertname="LatchkeySourceRefused"}', value: 1}
      - {expr: *firing, eval_time: 22m}

  - name: a mistake in the settings from 5m to 10m
    interval: 1m
    input_series:
      - {series: latchkey_settings_valid, values: 1x4 0x4 1x5}
      - {series: 'latchkey_hook_last_success_timestamp_seconds{name="h"}', values: 0+60x15}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m}
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="LatchkeySettingsInvalid"}', value: 1}]}
      - {expr: *firing, eval_time: 11m}

  - name: a hook that is stuck until 20m, and a process that is gone from 30m to 50m
    interval: 1m
    input_series:
      - {series: 'latchkey_hook_last_success_timestamp_seconds{name="h"}', values: 0x19 1200+60x9 stale _x19 3000+60x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 15m, exp_samples: &down [{labels: '{alertname="LatchkeyNotRunning"}', value: 1}]}
      - {expr: *firing, eval_time: 25m}
      - {expr: *firing, eval_time: 45m, exp_samples: *down}
      - {expr: *firing, eval_time: 55m}
