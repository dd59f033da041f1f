# Scrapes a RoboArc host. The file `token` beside this one holds its ROBOARC_OPERATOR_TOKEN.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: roboarc
    authorization: {credentials_file: token}
    static_configs:
      - targets: ["127.0.0.1:8000"]
