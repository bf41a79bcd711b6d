apiVersion: v1
kind: Service
metadata:
  name: profgate
spec:
  # A JVM's chunks and spans must meet in one gateway: that of its node.
  internalTrafficPolicy: Local
  selector:
    app.kubernetes.io/name: profgate
    app.kubernetes.io/component: node
  ports:
    - {name: otlp-grpc, port: 4317}
    - {name: otlp-http, port: 4318}
    - {name: jfr, port: 4319}
