# On each node. docs/scaling.md has the keys for TLS and SASL.
receivers:
  jfr: {endpoint: ":4319"}
  otlp:
    protocols:
      grpc: {endpoint: ":4317"}
      http: {endpoint: ":4318"}

exporters:
  kafka:
    brokers: [kafka.kafka:9092] # Put your own here, and in worker.yaml.
    topic: profgate

extensions:
  health_check: {endpoint: ":13133"}

service:
  extensions: [health_check]
  drain_delay: 5s # Until the Service has stopped sending here.
  telemetry:
    logs: {encoding: json}
    metrics: {address: ":8888"}
  pipelines:
    profiles: {receivers: [jfr, otlp], exporters: [kafka]}
    traces: {receivers: [otlp], exporters: [kafka]}
    metrics: {receivers: [otlp], exporters: [kafka]}
    logs: {receivers: [otlp], exporters: [kafka]}
