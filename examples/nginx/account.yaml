apiVersion: v1
kind: ServiceAccount
metadata:
  name: nginx
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nginx
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: configurator-sidecar-minimal}
subjects:
  - {kind: ServiceAccount, name: nginx}
