# For: gatord-py serve --http 9464
scrape_configs:
  - job_name: gatord-py
    scrape_interval: 1s
    static_configs:
      - targets: ["127.0.0.1:9464"]
rule_files:
  - alerts.yml
