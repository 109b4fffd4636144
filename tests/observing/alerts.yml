# For `promtool test rules`. Each alert fires on a sick service, and none on a busy one.
rule_files: [../../deploy/prometheus/alerts.yml]

tests:
  - name: busy with an import
    interval: 1m
    input_series:
      - { series: 'up{job="afterword-server"}', values: 1x60 }
      - { series: afterword_database_up, values: 1x60 }
      - { series: afterword_disk_free_bytes, values: 9000000000x60 }
      - { series: 'afterword_requests_total{route="/recall",status="200"}', values: 0+100x60 }
      - { series: 'afterword_requests_total{route="/recall",status="503"}', values: 0+1x60 }
      - { series: afterword_worker_up, values: 1x60 }
      - { series: 'afterword_queue_oldest_seconds{kind="embed"}', values: 0+60x60 }
      - { series: 'afterword_job_step_seconds_count{kind="embed",outcome="ok"}', values: 0+9x60 }
      - { series: 'afterword_jobs{state="failed"}', values: 0x60 }
      - { series: 'afterword_jobs{state="pending"}', values: 900x60 }
      - { series: 'afterword_request_seconds_bucket{route="/recall",le="0.1"}', values: 0+99x60 }
      - { series: 'afterword_request_seconds_bucket{route="/recall",le="+Inf"}', values: 0+100x60 }
      - { series: afterword_hybrid_retrieval, values: 1x60 }
      - { series: afterword_broken_indexes, values: 0x60 }
      - { series: 'afterword_provider_call_seconds_count{role="llm",outcome="ok"}', values: 0+9x60 }
      - { series: 'afterword_provider_call_seconds_count{role="llm",outcome="error"}', values: 0+1x60 }
      - { series: 'afterword_upkeep_seconds_count{task="sweep",outcome="ok"}', values: 0+1x60 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 50m, exp_samples: [] }

  - name: sick in every way
    interval: 1m
    input_series:
      - { series: 'up{job="afterword-server"}', values: 0x60 }
      - { series: afterword_database_up, values: 0x60 }
      - { series: afterword_disk_free_bytes, values: 1000x60 }
      - { series: 'afterword_requests_total{route="/recall",status="200"}', values: 0+10x60 }
      - { series: 'afterword_requests_total{route="/recall",status="503"}', values: 0+1x60 }
      - { series: afterword_worker_up, values: 0x60 }
      - { series: 'afterword_queue_oldest_seconds{kind="embed"}', values: 0+60x60 }
      - { series: 'afterword_job_step_seconds_count{kind="extract",outcome="ok"}', values: 0+9x60 }
      - { series: 'afterword_jobs{state="failed"}', values: 1x60 }
      - { series: 'afterword_request_seconds_bucket{route="/recall",le="2.5"}', values: 0+50x60 }
      - { series: 'afterword_request_seconds_bucket{route="/recall",le="+Inf"}', values: 0+100x60 }
      - { series: afterword_hybrid_retrieval, values: 0x60 }
      - { series: afterword_broken_indexes, values: 1x60 }
      - { series: 'afterword_provider_call_seconds_count{role="llm",outcome="error"}', values: 0+1x60 }
      - { series: 'afterword_upkeep_seconds_count{task="sweep",outcome="error"}', values: 0+1x60 }
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples: [{ labels: "{}", value: 12 }]
