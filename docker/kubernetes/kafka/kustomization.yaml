# The nodes' gateways only forward to Kafka, and workers do the rest: kubectl apply -k docker/kubernetes/kafka
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: profgate
resources: [../gateway, workers.yaml]

configMapGenerator:
  - name: profgate
    behavior: replace
    files: [config.yaml=edge.yaml]
  - name: profgate-worker
    files: [config.yaml=worker.yaml]
