{{- define "configurator.controllerRules" -}}
- {apiGroups: [rtcfg.dvext.io], resources: [generics, configreports], verbs: [list, watch]}
- {apiGroups: [rtcfg.dvext.io], resources: [generics/status], verbs: [patch]}
{{- if .Values.controller.deleteExpired }}
- {apiGroups: [rtcfg.dvext.io], resources: [generics], verbs: [delete]}
{{- end }}
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
{{- if (.Values.rollouts).enabled }}
- {apiGroups: [rtcfg.dvext.io], resources: [configrollouts], verbs: [get, list, watch]}
- {apiGroups: [rtcfg.dvext.io], resources: [configrollouts/status], verbs: [patch]}
- {apiGroups: [rtcfg.dvext.io], resources: [generics], verbs: [create, update, delete]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}
{{- end }}

{{- define "configurator.reattachRules" -}}
- {apiGroups: [""], resources: [pods/ephemeralcontainers], verbs: [patch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}

{{- if and (.Values.attach).reattachNamespaces (not .Values.controller.enabled) }}
{{- fail "attach.reattachNamespaces needs controller.enabled" }}
{{- end }}
{{- if and (.Values.rollouts).enabled (not .Values.controller.enabled) }}
{{- fail "rollouts.enabled needs controller.enabled" }}
{{- end }}
{{- if .Values.controller.enabled }}
{{- $name := "configurator-controller" }}
{{- $to := dict "root" . "account" $name }}
{{ include "configurator.grant" (merge (dict "name" $name "rules" (include "configurator.controllerRules" .)) $to) }}
{{- $lease := include "configurator.leaseRules" $name }}
{{ include "configurator.grant" (merge (dict "name" (print $name "-lease") "namespace" .Release.Namespace "rules" $lease) $to) }}
{{- $args := ternary (list "--delete-expired-after=24h") list (not (empty .Values.controller.deleteExpired)) }}
{{- $secret := dict }}
{{- if (.Values.rollouts).enabled }}
{{- $args = append $args "--rollouts" }}
{{- with .Values.rollouts.prometheus }}{{ $args = append $args (print "--prometheus=" .) }}{{ end }}
{{- range $header, $value := .Values.rollouts.prometheusHeaders }}
{{- $args = append $args (printf "--prometheus-header=%s=%s" $header $value) }}
{{- end }}
{{- $credentials := .Values.rollouts.prometheusSecret | default dict }}
{{- if $credentials.name }}
{{- $secret = dict "name" $credentials.name "path" "/etc/prometheus-credentials" }}
{{- with $credentials.tokenKey }}{{ $args = append $args (printf "--prometheus-token-file=%s/%s" $secret.path .) }}{{ end }}
{{- range $header, $key := $credentials.headerKeys }}
{{- $args = append $args (printf "--prometheus-header-file=%s=%s/%s" $header $secret.path $key) }}
{{- end }}
{{- else if $credentials.headerKeys }}
{{- fail "rollouts.prometheusSecret.headerKeys needs rollouts.prometheusSecret.name" }}
{{- end }}
{{- if and (or .Values.rollouts.prometheusHeaders $secret) (not .Values.rollouts.prometheus) }}
{{- fail "rollouts.prometheusHeaders and rollouts.prometheusSecret need rollouts.prometheus" }}
{{- end }}
{{- end }}
{{- range (.Values.attach).reattachNamespaces }}
{{- $args = append $args (print "--reattach-in=" .) }}
{{ include "configurator.grant" (merge (dict "name" (print $name "-reattach") "namespace" . "rules" (include "configurator.reattachRules" $)) $to) }}
{{- end }}
{{ include "configurator.program" (dict "root" . "component" "controller" "args" $args "secret" $secret "strategy" "{type: RollingUpdate}" "live" "/livez" "ready" "/readyz") }}
{{- end }}
