apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: read-dashboards
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: read-dashboards
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: read-dashboards}
subjects:
  - {kind: ServiceAccount, name: configurator-sidecar}
