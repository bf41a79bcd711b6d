# An edge: takes chunks and spans from JVMs, and writes them to Kafka unparsed. It keeps no state, so run as
# many as you like behind any load balancer. kafka-worker.yaml reads the topic; docs/scaling.md explains both.
#
#   KAFKA_BROKERS=kafka-1:9092,kafka-2:9092 profgate --config config/kafka-edge.yaml

receivers:
  jfr:
    endpoint: ${env:LISTEN_HOST:-localhost}:4319
  otlp:
    protocols:
      grpc:
        endpoint: ${env:LISTEN_HOST:-localhost}:4317
      http:
        endpoint: ${env:LISTEN_HOST:-localhost}:4318

exporters:
  kafka: # A sender gets its reply once the broker has the data.
    brokers: ${env:KAFKA_BROKERS:-kafka:9092}
    topic: ${env:KAFKA_TOPIC:-profgate}
    # tls: {ca_file: /etc/profgate/kafka-ca.pem}
    # auth:
    #   sasl: {mechanism: PLAIN, username: profgate, password: "${env:KAFKA_PASSWORD}"}

extensions:
  health_check:
    endpoint: ${env:LISTEN_HOST:-localhost}:13133

service:
  extensions: [health_check]
  pipelines:
    profiles: {receivers: [jfr, otlp], exporters: [kafka]}
    traces: {receivers: [otlp], exporters: [kafka]}
    metrics: {receivers: [otlp], exporters: [kafka]}
    logs: {receivers: [otlp], exporters: [kafka]}
