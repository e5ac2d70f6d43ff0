apiVersion: v1
kind: ServiceAccount
metadata:
  name: configurator-sidecar
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: configurator-sidecar
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: configurator-sidecar}
subjects:
  - {kind: ServiceAccount, name: configurator-sidecar}
