apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: example-operator
resources: [namespace.yaml, role.yaml, deployment.yaml]
components: [../../deploy/image]
configMapGenerator:
  - {name: operator, files: [operator]}
