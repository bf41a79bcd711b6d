receivers:
  kafka:
    brokers: [kafka.kafka:9092]
    topics: [profgate]
    group_id: profgate

processors:
  correlate:
    keep: {slower_than: 1s, failed: true} # Only these requests get inferred spans and a profile of their own.
  aggregate:
    pass_linked: true

# Put your own backends here.
exporters:
  otlp_grpc:
    endpoint: collector.observability:4317
    tls: {insecure: true}
  pyroscope:
    endpoint: http://pyroscope.observability:4040

extensions:
  health_check: {endpoint: ":13133"}

service:
  extensions: [health_check]
  dead_letters: {directory: /var/lib/profgate/dead-letters}
  telemetry:
    logs: {encoding: json}
    metrics: {address: ":8888"}
  pipelines:
    profiles: {receivers: [kafka], processors: [correlate, aggregate], exporters: [pyroscope]}
    traces: {receivers: [kafka], processors: [correlate], exporters: [otlp_grpc]}
    metrics: {receivers: [kafka], exporters: [otlp_grpc]}
    logs: {receivers: [kafka], exporters: [otlp_grpc]}
