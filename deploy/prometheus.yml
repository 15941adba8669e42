global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: broker
    static_configs:
      - targets: ["broker-a:9100", "broker-b:9100"]
  - job_name: ingest
    static_configs:
      - targets: ["ingest-1:9100", "ingest-2:9100"]
  - job_name: dedupe
    static_configs:
      - targets: ["dedupe-1:9100", "dedupe-2:9100"]
  - job_name: heartbeat
    static_configs:
      - targets: ["heartbeat-1:9100", "heartbeat-2:9100"]
