# What a namespace needs before its pods can run the sidecar. Set `namespace` in the kustomization that includes it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [account.yaml]
