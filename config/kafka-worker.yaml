# A worker: reads what kafka-edge.yaml wrote, joins each JVM's chunks with its spans, and merges each service's
# profiles. Run up to one for each partition. docs/scaling.md explains both.
#
#   KAFKA_BROKERS=kafka-1:9092,kafka-2:9092 OTLP_BACKEND=collector:4317 profgate --config config/kafka-worker.yaml

receivers:
  kafka:
    brokers: ${env:KAFKA_BROKERS:-kafka:9092}
    topics: ${env:KAFKA_TOPIC:-profgate}
    group_id: profgate
    # tls: {ca_file: /etc/profgate/kafka-ca.pem}
    # auth:
    #   sasl: {mechanism: PLAIN, username: profgate, password: "${env:KAFKA_PASSWORD}"}

processors:
  correlate:
    keep: {slower_than: 1s, failed: true} # Only these requests get inferred spans and a profile of their own.
  aggregate:
    interval: 60s
    pass_linked: true

exporters:
  otlp_grpc: # Its queue needs no disk: what it has not sent is still in Kafka.
    endpoint: ${env:OTLP_BACKEND:-collector:4317}
    tls:
      insecure: true

extensions:
  health_check:
    endpoint: ${env:LISTEN_HOST:-localhost}:13133

service:
  extensions: [health_check]
  dead_letters:
    directory: ${env:DEAD_LETTERS:-/var/lib/profgate/dead-letters}
  pipelines:
    profiles: {receivers: [kafka], processors: [correlate, aggregate], exporters: [otlp_grpc]}
    traces: {receivers: [kafka], processors: [correlate], exporters: [otlp_grpc]}
    metrics: {receivers: [kafka], exporters: [otlp_grpc]}
    logs: {receivers: [kafka], exporters: [otlp_grpc]}
