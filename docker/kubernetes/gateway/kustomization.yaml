# One gateway on each node: kubectl apply -k docker/kubernetes/gateway
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: profgate
resources: [namespace.yaml, daemon-set.yaml, service.yaml]

# Its name gets a hash of the file, so a change rolls the pods.
configMapGenerator:
  - name: profgate
    files: [config.yaml]
