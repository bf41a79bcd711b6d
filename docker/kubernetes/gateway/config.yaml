receivers:
  jfr: {endpoint: ":4319"}
  otlp:
    protocols:
      grpc: {endpoint: ":4317"}
      http: {endpoint: ":4318"}

processors:
  correlate:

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
  drain_delay: 5s # Until the Service has stopped sending here.
  telemetry:
    logs: {encoding: json}
    metrics: {address: ":8888"}
  pipelines:
    profiles: {receivers: [jfr, otlp], processors: [correlate], exporters: [pyroscope]}
    traces: {receivers: [otlp], processors: [correlate], exporters: [otlp_grpc]}
    metrics: {receivers: [otlp], exporters: [otlp_grpc]}
    logs: {receivers: [otlp], exporters: [otlp_grpc]}
