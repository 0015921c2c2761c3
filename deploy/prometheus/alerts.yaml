# Mismatches are findings to work through, not incidents, so none of these is about them.
groups:
  - name: understudy
    rules:
      - alert: UnderstudyRehearsalsHalted
        expr: max(understudy_rehearsals_halted) == 1
        labels: { severity: critical }
        annotations:
          summary: A candidate committed during a rehearsal, so a write may have happened twice
          description: Find the write in the log, fix the candidate, then resume rehearsals.
      - alert: UnderstudyCutoverRolledBack
        expr: max(understudy_apis{stage="rolled-back"}) > 0
        labels: { severity: warning }
        annotations:
          summary: The candidate failed clients, and an API's traffic went back to legacy
          description: The console names the API. Fix the candidate, then raise its share again.
      - alert: UnderstudyProcessDown
        expr: >-
          up == 0
          and on (job, instance) (last_over_time(understudy_gateway_publishing[15m]) or last_over_time(understudy_ready[15m]))
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: An Understudy process does not answer
          description: If it is a gateway, its clients may be affected.
      - alert: UnderstudyNoVerifier
        expr: count(understudy_gateway_publishing) unless count(understudy_verifier_recording)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Gateways are publishing and no verifier runs
          description: Exchanges wait in Kafka, and are skipped once they are older than --max-age.
      - alert: UnderstudyNotReady
        expr: understudy_ready == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: An Understudy process lacks something that it needs
          description: The label "check" names it. Work resumes unaided when it is back.
      - alert: UnderstudyGatewayNotPublishing
        expr: understudy_gateway_publishing == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: A gateway cannot publish to Kafka
          description: Clients are served. Exchanges wait in its buffer, which is lost if it stops.
      - alert: UnderstudyGatewayDropping
        expr: rate(understudy_gateway_requests_total{fate=~"overload|no-settings"}[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A gateway is skipping requests that it should capture
          description: Its buffer is full, or it has had no settings from Redis.
      - alert: UnderstudySettingsStale
        expr: understudy_gateway_settings_version < scalar(max(understudy_verifier_settings_version))
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: A gateway has not received the latest settings
          description: Check its Redis and its UNDERSTUDY_SECRET. Until then, no switch reaches it.
      - alert: UnderstudyVerifierNotRecording
        expr: understudy_verifier_recording == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: A verifier cannot write to the store
          description: Nothing is lost, but exchanges expire while they wait.
      - alert: UnderstudyVerifierBehind
        expr: understudy_verifier_lag_seconds > 30 and changes(understudy_verifier_lag_seconds[2m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A verifier is over 30 seconds behind
          description: Add verifiers, raise --concurrency or lower the ratio.
      - alert: UnderstudyUnreadableRecords
        expr: max(delta(understudy_uncounted_records{state="unreadable"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Records on Kafka cannot be read
          description: GET /api/pipeline gives the cause. A differing UNDERSTUDY_SECRET is the usual one.
      - alert: UnderstudyBatchesLost
        expr: >-
          max(min_over_time(understudy_uncounted_records{state="missing"}[10m]))
          > max(min_over_time(understudy_uncounted_records{state="missing"}[10m] offset 30m))
        labels: { severity: warning }
        annotations:
          summary: Batches of exchanges were never counted
          description: A gateway was killed, or Kafka lost records.
      - alert: UnderstudyCandidateFailing
        expr: >-
          max by (api) (delta(understudy_verdicts{verdict="error"}[10m]))
          / sum by (api) (max by (api, verdict) (delta(understudy_verdicts{verdict!="skipped"}[10m]))) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 5% of an API's replays get no answer from the candidate
          description: The API's reasons in the console say whether it is unreachable or slow.
