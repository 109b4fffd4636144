groups:
  - name: afterword
    rules:
      - alert: AfterwordDown
        expr: up{job="afterword-server"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: The server does not answer. Hooks keep their turns until it does. }

      - alert: AfterwordDatabaseDown
        expr: afterword_database_up == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: The database does not answer. Run `afterword doctor`. }

      - alert: AfterwordDiskNearlyFull
        expr: afterword_disk_free_bytes < 2^30
        for: 5m
        labels: { severity: critical }
        annotations: { summary: Under 1 GiB is free. Writes are refused once the disk is full. }

      - alert: AfterwordRequestsFailing
        expr: >
          sum(rate(afterword_requests_total{status=~"5.."}[10m]))
          / sum(rate(afterword_requests_total{route!~"/metrics|/health.*"}[10m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations: { summary: Over 5% of requests fail. The server's log has the causes. }

      - alert: AfterwordNoWorker
        expr: afterword_worker_up == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: No worker listens. New memories are found only by their words. }

      # An import can keep a queue old for hours, so age alone is no fault.
      - alert: AfterwordQueueStuck
        expr: >
          max by (kind) (afterword_queue_oldest_seconds) > 900
          unless on (kind) sum by (kind) (rate(afterword_job_step_seconds_count[15m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: Jobs are due and none runs. `afterword status` says why. }

      - alert: AfterwordJobsParked
        expr: afterword_jobs{state="failed"} > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: Jobs have failed for good. See `afterword status` and `retry`. }

      - alert: AfterwordRecallSlow
        expr: >
          histogram_quantile(0.95, sum by (le) (
            rate(afterword_request_seconds_bucket{route=~"(/api)?/recall(/prompt)?"}[10m])
          )) > 1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: One recall in twenty takes over a second. See its stages. }

      - alert: AfterwordRecallByWordsOnly
        expr: afterword_hybrid_retrieval == 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: The embedder is not available. Run `afterword doctor`. }

      - alert: AfterwordIndexBroken
        expr: afterword_broken_indexes > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: An index is missing or invalid. Run `afterword doctor --fix`. }

      - alert: AfterwordProviderFailing
        expr: >
          sum by (role) (rate(afterword_provider_call_seconds_count{outcome="error"}[30m]))
          / sum by (role) (rate(afterword_provider_call_seconds_count[30m])) > 0.5
        for: 15m
        labels: { severity: warning }
        annotations: { summary: Most calls to a provider fail. `afterword status` says why. }

      - alert: AfterwordSweepsFailing
        expr: >
          sum(increase(afterword_upkeep_seconds_count{task="sweep", outcome="error"}[3h])) > 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: A sweep has failed. The worker's log has the cause. }
