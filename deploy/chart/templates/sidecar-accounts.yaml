{{- range .Values.sidecar.namespaces }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: configurator-sidecar
  namespace: {{ quote . }}
  labels: {app.kubernetes.io/name: configurator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: configurator-sidecar
  namespace: {{ quote . }}
  labels: {app.kubernetes.io/name: configurator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: configurator-sidecar}
subjects:
  - {kind: ServiceAccount, name: configurator-sidecar, namespace: {{ quote . }}}
{{- if $.Values.injection.enabled }}
---
# The label may be put on a pod of any account.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: configurator-injected-sidecars
  namespace: {{ quote . }}
  labels: {app.kubernetes.io/name: configurator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: configurator-sidecar-minimal}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ printf "system:serviceaccounts:%v" . | quote }}}
{{- end }}
{{- end }}
