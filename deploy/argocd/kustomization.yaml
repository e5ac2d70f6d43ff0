# List this folder under `components`, in the kustomization that has argocd-cm.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # Without a target, a patch matches only a ConfigMap of its own namespace.
  - path: health.yaml
    target: {kind: ConfigMap, name: argocd-cm}
