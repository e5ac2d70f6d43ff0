apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: example-redis
resources: [namespace.yaml, ../../deploy/sidecar, deployment.yaml]
components: [../../deploy/image]
configMapGenerator:
  - {name: configurator, files: [config.yaml]}
