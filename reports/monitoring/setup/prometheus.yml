# A Prometheus for lossprint alone. If you have one already, copy the job and the rule file into its configuration.
global:
  scrape_interval: 5s
  evaluation_interval: 5s
scrape_configs:
  - job_name: lossprint
    static_configs:
      - targets: ["127.0.0.1:9725"]
rule_files: [rules.yml]
alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:19093"]
