apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: example-dashboards
resources: [namespace.yaml, ../../deploy/sidecar, role.yaml, deployment.yaml, latency.yaml]
components: [../../deploy/image]
configMapGenerator:
  - {name: configurator, files: [config.yaml]}
