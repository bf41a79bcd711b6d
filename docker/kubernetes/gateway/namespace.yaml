apiVersion: v1
kind: Namespace
metadata:
  name: profgate
  labels:
    pod-security.kubernetes.io/enforce: restricted
