# Merged over the image's own configuration, so the viewer works too.
exporters:
  pyroscope:
    endpoint: http://pyroscope:4040
  otlp_grpc/tempo:
    endpoint: tempo:4317
    tls: {insecure: true}

service:
  pipelines:
    profiles:
      exporters: [store, pyroscope]
    traces:
      exporters: [store, otlp_grpc/tempo]
