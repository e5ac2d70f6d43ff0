{{- define "configurator.reloaderRules" -}}
- {apiGroups: [""], resources: [configmaps{{ if .secrets }}, secrets{{ end }}], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
- {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, list, watch, patch]}
{{- if .jobs }}
- {apiGroups: [batch], resources: [cronjobs], verbs: [get, list, watch, patch]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, patch, create, delete]}
{{- end }}
{{- if .argoRollouts }}
- {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get, list, watch, patch]}
{{- end }}
{{- if .csi }}
- apiGroups: [secrets-store.csi.x-k8s.io]
  resources: [secretproviderclasses, secretproviderclasspodstatuses]
  verbs: [list, watch]
{{- end }}
{{- end }}

{{- if .Values.reloader.enabled }}
{{- $values := .Values.reloader }}
{{- $name := "configurator-reloader" }}
{{- $to := dict "root" . "account" $name }}
{{- $args := list }}
{{- if not $values.secrets }}{{ $args = append $args "--resources-to-ignore=secrets" }}{{ end }}
{{- if not $values.jobs }}{{ $args = append $args "--ignored-workload-types=jobs,cronjobs" }}{{ end }}
{{- if $values.argoRollouts }}{{ $args = append $args "--is-Argo-Rollouts=true" }}{{ end }}
{{- if $values.csi }}{{ $args = append $args "--enable-csi-integration=true" }}{{ end }}
{{- with $values.namespaces }}{{ $args = append $args (print "--namespaces=" (join "," .)) }}{{ end }}

{{- range $values.namespaces | default (list "") }}
{{ include "configurator.grant" (merge (dict "name" $name "namespace" . "rules" (include "configurator.reloaderRules" $values)) $to) }}
{{- end }}

{{- with $values.namespaceSelector }}
{{- $args = append $args (print "--namespace-selector=" .) }}
{{- $rules := `- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}` }}
{{ include "configurator.grant" (merge (dict "name" (print $name "-namespaces") "rules" $rules) $to) }}
{{- end }}

{{- /*
A single replica has no Lease, so the old pod is stopped before its successor starts. Recreate would do that too, but
server-side apply cannot switch to it: the rollingUpdate that the API server filled in belongs to nobody, and stays.
*/}}
{{- $strategy := "{type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}" }}
{{- if gt (int $values.replicas) 1 }}
{{- $args = append $args "--enable-ha=true" }}
{{- $lease := include "configurator.leaseRules" "stakater-reloader-lock" }}
{{ include "configurator.grant" (merge (dict "name" (print $name "-lease") "namespace" .Release.Namespace "rules" $lease) $to) }}
{{- end }}
{{ include "configurator.program" (dict "root" . "component" "reloader" "args" $args "strategy" $strategy "live" "/live" "ready" "/readyz") }}
{{- end }}
