apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: read-web-tls
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [web-tls], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: read-web-tls
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: read-web-tls}
subjects:
  - {kind: ServiceAccount, name: configurator-sidecar}
