apiVersion: apps/v1
kind: Deployment
metadata:
  name: profgate-worker
spec:
  replicas: 3 # At most as many as the topic has partitions.
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: profgate
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8888"
    spec:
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
            - {name: metrics, containerPort: 8888}
            - {name: health, containerPort: 13133}
          readinessProbe:
            httpGet: {path: /, port: health}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /livez, port: health}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi} # The memory budget follows this.
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/profgate, readOnly: true}
            - {name: state, mountPath: /var/lib/profgate}
      volumes:
        - {name: config, configMap: {name: profgate-worker}}
        - {name: state, emptyDir: {}}
