# An unchanged Java service. Init containers bring both agents, and the environment loads them.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: shop}
  template:
    metadata:
      labels: {app.kubernetes.io/name: shop}
    spec:
      initContainers:
        - name: opentelemetry-agent
          image: ghcr.io/open-telemetry/opentelemetry-operator/autoinstrumentation-java:2.30.0
          command: [cp, /javaagent.jar, /agents/]
          volumeMounts: [{name: agents, mountPath: /agents}]
        - name: profgate-agent
          image: registry.example.com/profgate:0.1.0
          command: [cp, /usr/share/profgate/profgate-agent.jar, /agents/]
          volumeMounts: [{name: agents, mountPath: /agents}]
      containers:
        - name: shop
          image: registry.example.com/shop:1.0.0
          env:
            - name: JAVA_TOOL_OPTIONS
              value: -javaagent:/agents/javaagent.jar -Dotel.javaagent.extensions=/agents/profgate-agent.jar
            - {name: OTEL_SERVICE_NAME, value: shop}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://profgate.profgate:4318"}
            - {name: PROFGATE_ENDPOINT, value: "http://profgate.profgate:4319"}
          volumeMounts:
            - {name: agents, mountPath: /agents, readOnly: true}
            - {name: tmp, mountPath: /tmp} # The profiler's library is unpacked here, also under a read-only root.
      volumes:
        - {name: agents, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
