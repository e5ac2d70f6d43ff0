{{/* What the binding of an opt-in policy does, and where, from that policy's values. */}}
{{- define "configurator.enforcement" -}}
validationActions: {{ ternary "[Deny]" "[Warn, Audit]" (empty .warnOnly) }}
{{- with .namespaceSelector }}
matchResources:
  namespaceSelector: {{ toJson . }}
{{- end }}
{{- end }}

{{/* CEL that is false for the controller and for the `trustedUsers` of `policy`. */}}
{{- define "configurator.isNotTrusted" -}}
{{- $controller := printf "system:serviceaccount:%s:configurator-controller" .root.Release.Namespace -}}
!(request.userInfo.username in {{ prepend (.policy.trustedUsers | default list) $controller | toJson }})
{{- end }}
