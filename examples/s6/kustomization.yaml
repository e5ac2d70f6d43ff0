apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: example-s6
resources: [namespace.yaml, account.yaml, deployment.yaml]
components: [../../deploy/image]
configMapGenerator:
  - {name: agent, files: [config.yaml, init, agent, sidecar]}
