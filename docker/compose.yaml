# The shop under load, with profgate, Pyroscope, Tempo and Grafana.
#
#   docker compose -f docker/compose.yaml up --build
#
# Grafana is then at http://localhost:3000, and profgate's viewer at http://localhost:4320.
name: profgate-demo

services:
  shop:
    build: {context: .., dockerfile: docker/Dockerfile, target: shop}
    environment:
      OTEL_SERVICE_NAME: shop
      OTEL_EXPORTER_OTLP_ENDPOINT: http://profgate:4318
      OTEL_METRICS_EXPORTER: none
      OTEL_LOGS_EXPORTER: none
      PROFGATE_ENDPOINT: http://profgate:4319
    depends_on:
      profgate: {condition: service_healthy}

  customers:
    build: {context: .., dockerfile: docker/Dockerfile, target: profgate} # For its curl.
    network_mode: service:shop # The shop listens on loopback.
    init: true
    healthcheck: {disable: true}
    entrypoint: [sh, -c]
    command:
      - | # A new customer's checkout is the slow one.
        while sleep 0.2; do
          curl -s --noproxy '*' '127.0.0.1:8080/{catalog,checkout}?visit=[1-9]' '127.0.0.1:8080/checkout?customer=new'
        done >/dev/null
    deploy: {replicas: 2}

  profgate:
    build: {context: .., dockerfile: docker/Dockerfile, target: profgate}
    command: [--config, /etc/profgate/config.yaml, --config, /etc/profgate/backends.yaml]
    volumes:
      - ./compose/backends.yaml:/etc/profgate/backends.yaml:ro
    ports: ["127.0.0.1:4320:4320"]
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 30s
    depends_on: [pyroscope, tempo]

  pyroscope:
    image: grafana/pyroscope:2.2.1
    command: [-self-profiling.disable-push, -usage-stats.enabled=false]

  tempo:
    image: grafana/tempo:2.10.8
    command: [-config.file=/etc/tempo.yaml]
    volumes:
      - ./compose/tempo.yaml:/etc/tempo.yaml:ro

  grafana:
    image: grafana/grafana:13.0.1
    environment:
      # No login, which is why its port is open to this machine alone.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Admin
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
    volumes:
      - ./compose/datasources.yaml:/etc/grafana/provisioning/datasources/profgate.yaml:ro
    ports: ["127.0.0.1:3000:3000"]
