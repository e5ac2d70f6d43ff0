apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: example-nginx
resources: [namespace.yaml, account.yaml, deployment.yaml]
components: [../../deploy/image]
configMapGenerator:
  - {name: nginx, files: [nginx.conf]}
  - {name: configurator, files: [config.yaml]}
