# promtool test rules deploy/prometheus/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a healthy installation, idle after a backlog, with old losses
    interval: 1m
    input_series:
      - { series: 'up{job="a",instance="g"}', values: 1x60 }
      - { series: 'up{job="other",instance="x"}', values: 0x60 }
      - { series: 'understudy_gateway_publishing{job="a",instance="g"}', values: 1x60 }
      - { series: 'understudy_gateway_requests_total{fate="overload"}', values: 7x60 }
      - { series: 'understudy_gateway_settings_version{job="a",instance="g"}', values: 5x60 }
      - { series: 'understudy_verifier_settings_version{job="a",instance="v"}', values: 5x60 }
      - { series: 'understudy_verifier_recording{job="a",instance="v"}', values: 1x60 }
      - { series: 'understudy_verifier_lag_seconds{job="a",instance="v"}', values: 50x60 }
      - { series: 'understudy_rehearsals_halted{job="a",instance="v"}', values: 0x60 }
      - { series: 'understudy_ready{check="store"}', values: 1x60 }
      - { series: 'understudy_uncounted_records{state="unreadable"}', values: 3x60 }
      - { series: 'understudy_uncounted_records{state="missing"}', values: 2x55 9 4 2 7 8 }
      - { series: 'understudy_verdicts{api="a",verdict="match"}', values: 0+100x60 }
      - { series: 'understudy_verdicts{api="a",verdict="error"}', values: 0+1x60 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []
  - name: a committed rehearsal
    interval: 1m
    input_series:
      - { series: 'understudy_rehearsals_halted{job="a",instance="v"}', values: 0 0 1 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - { labels: '{alertname="UnderstudyRehearsalsHalted"}', value: 1 }
  - name: a cutover that is rolled back
    interval: 1m
    input_series:
      - { series: 'understudy_apis{stage="rolled-back"}', values: _ 1 1 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - { labels: '{alertname="UnderstudyCutoverRolledBack"}', value: 1 }
  - name: a verifier that dies
    interval: 1m
    input_series:
      - { series: 'up{job="a",instance="v"}', values: 1 1 0x10 }
      - { series: 'understudy_ready{job="a",instance="v",check="store"}', values: 1 1 stale }
      - { series: 'understudy_verifier_recording{job="a",instance="v"}', values: 1 1 stale }
      - { series: 'understudy_gateway_publishing{job="a",instance="g"}', values: 1x12 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="UnderstudyProcessDown"}', value: 1 }
          - { labels: '{alertname="UnderstudyNoVerifier"}', value: 1 }
  - name: the store goes away
    interval: 1m
    input_series:
      - { series: 'understudy_ready{check="store"}', values: 1 0x10 }
      - { series: 'understudy_verifier_recording{job="a",instance="v"}', values: 1 0x10 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="UnderstudyNotReady"}', value: 1 }
          - { labels: '{alertname="UnderstudyVerifierNotRecording"}', value: 1 }
  - name: Kafka goes away
    interval: 1m
    input_series:
      - { series: 'understudy_gateway_publishing{job="a",instance="g"}', values: 1 0x20 }
      - { series: 'understudy_verifier_recording{job="a",instance="v"}', values: 1x20 }
      - { series: 'understudy_gateway_requests_total{fate="overload"}', values: 0+60x20 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - { labels: '{alertname="UnderstudyGatewayNotPublishing"}', value: 1 }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="UnderstudyGatewayNotPublishing"}', value: 1 }
          - { labels: '{alertname="UnderstudyGatewayDropping"}', value: 1 }
  - name: a gateway misses a change
    interval: 1m
    input_series:
      - { series: 'understudy_gateway_settings_version{job="a",instance="g"}', values: 5x10 }
      - { series: 'understudy_verifier_settings_version{job="a",instance="v"}', values: 5 6x10 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - { labels: '{alertname="UnderstudySettingsStale"}', value: 1 }
  - name: a verifier falls behind
    interval: 1m
    input_series:
      - { series: 'understudy_verifier_lag_seconds{job="a",instance="v"}', values: 31+1x10 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="UnderstudyVerifierBehind"}', value: 1 }
  - name: records are unreadable, and their batches stay missing
    interval: 1m
    input_series:
      - { series: 'understudy_uncounted_records{state="unreadable"}', values: 0x40 4x20 }
      - { series: 'understudy_uncounted_records{state="missing"}', values: 0x40 4x20 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 42m
        exp_samples:
          - { labels: '{alertname="UnderstudyUnreadableRecords"}', value: 1 }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 58m
        exp_samples:
          - { labels: '{alertname="UnderstudyBatchesLost"}', value: 1 }
  - name: the candidate fails, as two admin processes tell it
    interval: 1m
    input_series:
      - { series: 'understudy_verdicts{instance="1",api="a",verdict="match"}', values: 0+90x20 }
      - { series: 'understudy_verdicts{instance="1",api="a",verdict="error"}', values: 0+8x20 }
      - { series: 'understudy_verdicts{instance="1",api="a",verdict="skipped"}', values: 0+900x20 }
      - { series: 'understudy_verdicts{instance="2",api="a",verdict="match"}', values: 0+90x20 }
      - { series: 'understudy_verdicts{instance="2",api="a",verdict="error"}', values: 0+8x20 }
      - { series: 'understudy_verdicts{instance="2",api="a",verdict="skipped"}', values: 0+900x20 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="UnderstudyCandidateFailing"}', value: 1 }
