global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # Under this job name, TickgateDown also knows a gateway that has never answered.
  - job_name: tickgate
    static_configs:
      - targets: ["gateway:9464"]
