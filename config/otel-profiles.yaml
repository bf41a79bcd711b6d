# Profiles and spans in; real and inferred spans and OTLP profiles to a backend, and pprof to Pyroscope.
#
#   OTLP_BACKEND=collector:4317 PYROSCOPE_URL=http://pyroscope:4040 profgate --config config/otel-profiles.yaml
#
# What it has acknowledged waits on disk, under $STATE_DIRECTORY or ~/.local/state/profgate, until the backends
# have it. docs/settings.md lists every key.

receivers:
  jfr: # localhost:4319, for profgate-agent.jar
  otlp:
    protocols:
      grpc: # localhost:4317
      http: # localhost:4318

processors:
  correlate:
    wait: 20s # The longest that a span waits for the chunk that covers it.

exporters:
  otlp_grpc:
    endpoint: ${env:OTLP_BACKEND:-collector:4317}
    tls:
      insecure: true
  pyroscope:
    endpoint: ${env:PYROSCOPE_URL:-http://pyroscope:4040}

extensions:
  health_check: # localhost:13133

service:
  extensions: [health_check]
  pipelines:
    profiles:
      receivers: [jfr, otlp]
      processors: [correlate]
      exporters: [pyroscope, otlp_grpc]
    traces:
      receivers: [otlp]
      processors: [correlate]
      exporters: [otlp_grpc]
    # An SDK sends its metrics and logs to the same endpoint. They pass through unopened.
    metrics:
      receivers: [otlp]
      exporters: [otlp_grpc]
    logs:
      receivers: [otlp]
      exporters: [otlp_grpc]
