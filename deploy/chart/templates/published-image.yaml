{{- if (.Values.attach).publishImage }}
# `attach` reads the image's name from an annotation of this one role. A RoleBinding cannot grant that.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: configurator-published-image
  labels: {app.kubernetes.io/name: configurator}
rules:
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [configurator-sidecar-minimal], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: configurator-published-image
  labels: {app.kubernetes.io/name: configurator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: configurator-published-image}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
{{- end }}
