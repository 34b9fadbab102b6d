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

  - name: one login fails among many that are granted, and then many do from 20m to 30m
    interval: 1m
    input_series:
      - {series: 'latchkey_gateway_logins_total{pod="a", result="failed"}', values: 0x4 1x14 1+3x10 31x20}
      - {series: 'latchkey_gateway_logins_total{pod="b", result="granted"}', values: 0+2x50}
      - {series: 'latchkey_gateway_logins_total{pod="b", result="refused"}', values: 0+100x50}
      - {series: 'latchkey_hook_last_success_timestamp_seconds{name="h"}', values: 0+60x50}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS[20m])', eval_time: 20m}
      - {expr: *firing, eval_time: 30m, exp_samples: &failing [{labels: '{alertname="LatchkeyGatewayLoginsFailing"}', value: 1}]}
      - {expr: *firing, eval_time: 47m}

  - name: the only login fails at 5m, and the next is granted at 15m
    interval: 1m
    input_series:
      - {series: 'latchkey_gateway_logins_total{result="failed"}', values: 0x4 1x15}
      - {series: 'latchkey_gateway_logins_total{result="granted"}', values: 0x14 1x5}
      - {series: 'latchkey_hook_last_success_timestamp_seconds{name="h"}', values: 0+60x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 12m, exp_samples: *failing}
      - {expr: *firing, eval_time: 16m}

  - name: one replica cannot reach an issuer until 20m, and another issuer is down for a moment
    interval: 1m
    input_series:
      - {series: 'latchkey_gateway_issuer_up{pod="a", issuer="github"}', values: 0x19 1x5}
      - {series: 'latchkey_gateway_issuer_up{pod="b", issuer="github"}', values: 1x25}
      - {series: 'latchkey_gateway_issuer_up{pod="b", issuer="gitlab"}', values: 1x9 0x6 1x8}
      - {series: 'latchkey_hook_last_success_timestamp_seconds{name="h"}', values: 0+60x25}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m}
      - {expr: *firing, eval_time: 15m, exp_samples: [{labels: '{alertname="LatchkeyGatewayIssuerUnreachable"}', value: 1}]}
      - {expr: *firing, eval_time: 21m}

  - name: one replica's certificate has a week left at 10m, and is renewed at 30m
    interval: 1m
    input_series:
      - {series: 'latchkey_gateway_certificate_expiration_timestamp_seconds{pod="a"}', values: 605400x29 7776000x5}
      - {series: 'latchkey_gateway_certificate_expiration_timestamp_seconds{pod="b"}', values: 7776000x35}
      - {series: 'latchkey_hook_last_success_timestamp_seconds{name="h"}', values: 0+60x35}
    promql_expr_test:
      - {expr: *firing, eval_time: 19m}
      - {expr: *firing, eval_time: 25m, exp_samples: [{labels: '{alertname="LatchkeyGatewayCertificateExpiring"}', value: 1}]}
      - {expr: *firing, eval_time: 31m}

  - name: the gateway is enabled at 10m, has pods from 20m, and one that is ready from 30m
    interval: 1m
    input_series:
      - {series: latchkey_gateway_enabled, values: 0x9 1x30}
      - {series: 'latchkey_gateway_ready{pod="a"}', values: _x20 0x20}
      - {series: 'latchkey_gateway_ready{pod="b"}', values: _x20 0x9 1x10}
      - {series: 'latchkey_hook_last_success_timestamp_seconds{name="h"}', values: 0+60x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m}
      - {expr: *firing, eval_time: 17m, exp_samples: &noReplica [{labels: '{alertname="LatchkeyGatewayDown"}', value: 1}]}
      - {expr: *firing, eval_time: 27m, exp_samples: *noReplica}
      - {expr: *firing, eval_time: 38m}
