global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: afterword-server
    static_configs:
      - targets: ["server:8765"]
  # By DNS, so that each of `--scale worker=3` is a target.
  - job_name: afterword-worker
    dns_sd_configs:
      - { names: [worker], type: A, port: 8766 }
