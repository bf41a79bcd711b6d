# An unchanged Java service. The OpenTelemetry Operator injects its agent, with profgate's as an extension.
apiVersion: opentelemetry.io/v1alpha1
kind: Instrumentation
metadata:
  name: profgate
spec:
  exporter:
    endpoint: http://profgate.profgate:4318
  java:
    extensions:
      - image: registry.example.com/profgate:0.1.0
        dir: /usr/share/profgate
    env:
      - {name: PROFGATE_ENDPOINT, value: "http://profgate.profgate:4319"}
---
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
      annotations:
        instrumentation.opentelemetry.io/inject-java: profgate
    spec:
      containers:
        - name: shop
          image: registry.example.com/shop:1.0.0
          volumeMounts:
            - {name: tmp, mountPath: /tmp} # The profiler's library is unpacked here, also under a read-only root.
      volumes:
        - {name: tmp, emptyDir: {}}
