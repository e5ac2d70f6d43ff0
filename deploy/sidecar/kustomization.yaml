# An account for sidecars without --pod-info, which may read Pods. Set `namespace` in the kustomization that includes it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [account.yaml]
