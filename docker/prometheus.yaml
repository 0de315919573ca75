global:
  scrape_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: aspectual
    static_configs:
      - targets: ["aspectual:9464"]
