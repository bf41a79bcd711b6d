apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: profgate
spec:
  # The new pod is ready before the old one stops, so a node is never without a gateway.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: profgate
      app.kubernetes.io/component: node
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8888"
    spec:
      tolerations: [{operator: Exists}] # Every node that may run a JVM needs one.
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35 # More than drain_delay and drain_timeout together.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: profgate
          image: registry.example.com/profgate:0.1.0
          env:
            - {name: STATE_DIRECTORY, value: /var/lib/profgate}
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            - {name: jfr, containerPort: 4319}
            - {name: metrics, containerPort: 8888}
            - {name: health, containerPort: 13133}
          readinessProbe:
            httpGet: {path: /, port: health}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /livez, port: health}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi} # The memory budget follows this.
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/profgate, readOnly: true}
            - {name: state, mountPath: /var/lib/profgate}
      volumes:
        - {name: config, configMap: {name: profgate}}
        - {name: state, emptyDir: {}} # The queues. They outlast the container, but not the pod.
