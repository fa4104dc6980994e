global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The alerts expect this job name.
  - job_name: tickgate
    static_configs:
      - targets: ["gateway:9464"]
