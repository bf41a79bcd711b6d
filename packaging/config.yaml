# The configuration of the systemd service and of the container image.
# It needs no backend: it keeps what it receives, and shows it at http://localhost:4320.
#
# To take data from other hosts, set PROFGATE_LISTEN=0.0.0.0 in /etc/default/profgate. That opens the viewer too.
# To send data on, add an exporter: see share/doc/profgate/docs/backends.md. `profgate components` lists every key.

receivers:
  jfr: # For profgate-agent.jar.
    endpoint: ${env:PROFGATE_LISTEN:-localhost}:4319
  otlp:
    protocols:
      grpc:
        endpoint: ${env:PROFGATE_LISTEN:-localhost}:4317
      http:
        endpoint: ${env:PROFGATE_LISTEN:-localhost}:4318
  pyroscope: # For pyroscope-java and Alloy.
    endpoint: ${env:PROFGATE_LISTEN:-localhost}:4040

processors:
  correlate:

exporters:
  store:
    path: ${env:STATE_DIRECTORY:-/var/lib/profgate}/store.db

extensions:
  viewer:
    endpoint: ${env:PROFGATE_LISTEN:-localhost}:4320
  health_check:
    endpoint: ${env:PROFGATE_LISTEN:-localhost}:13133

service:
  extensions: [viewer, health_check]
  dead_letters: # What an exporter could not deliver. `profgate queue list` shows it.
    directory: ${env:STATE_DIRECTORY:-/var/lib/profgate}/dead-letters
  telemetry:
    metrics:
      address: ${env:PROFGATE_LISTEN:-localhost}:8888
  pipelines:
    profiles:
      receivers: [jfr, otlp, pyroscope]
      processors: [correlate]
      exporters: [store]
    traces:
      receivers: [otlp]
      processors: [correlate]
      exporters: [store]
