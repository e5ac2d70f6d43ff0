{{- if (.Values.setByPolicy).enabled }}
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "setByPolicy needs Kubernetes 1.30" }}
{{- end }}
# Keeps the annotations that say who set a Generic or a ConfigRollout true. A writer may always leave them out.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: configurator-set-by
  labels: {app.kubernetes.io/name: configurator}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [rtcfg.dvext.io]
        apiVersions: [v1alpha1]
        resources: [generics, configrollouts]
        operations: [CREATE, UPDATE]
  matchConditions:
    # The controller names a rollout's author on the Generics that it makes for it.
    - name: not-trusted
      expression: >-
        {{ include "configurator.isNotTrusted" (dict "root" . "policy" .Values.setByPolicy) }}
  variables:
    - name: user
      expression: request.userInfo.username
    - name: now
      expression: object.metadata.?annotations.orValue({})
    - name: before
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: setBy
      expression: variables.now[?'rtcfg.dvext.io/set-by'].orValue('')
    - name: extendedBy
      expression: variables.now[?'rtcfg.dvext.io/extended-by'].orValue('')
    # The annotations that record one act, as WHAT or WHAT by USER, and that this write puts in another's name.
    - name: falseMarks
      expression: >-
        ['reapply', 'deleting', 'trimmed', 'promote', 'abort', 'retry'].map(name, 'rtcfg.dvext.io/' + name).filter(key,
          key in variables.now && variables.now[?key] != variables.before[?key] &&
          variables.now[key].contains(' by ') && variables.now[key].split(' by ', 2)[1] != variables.user)
    # set-by counts for the generation that signed-version names, or else for the first.
    {{- range $name, $of := dict "isSigned" (list "now" "object") "wasSigned" (list "before" "oldObject") }}
    {{- $object := last $of }}
    - name: {{ $name }}
      expression: >-
        {{ $object }} != null && (variables.{{ first $of }}[?'rtcfg.dvext.io/signed-version'].orValue('') in
        [dyn({{ $object }}.metadata).uid + '/' + string(dyn({{ $object }}.metadata).generation)] +
        (dyn({{ $object }}.metadata).generation == 1 ? [''] : []))
    {{- end }}
    - name: keepsAllButExpiry
      expression: >-
        oldObject != null && dyn(object).?selector == dyn(oldObject).?selector &&
        [dyn(object).spec, dyn(oldObject).spec].all(spec, spec.all(field, field in ['ttl', 'expiresAt'] ||
          dyn(object).spec[?field] == dyn(oldObject).spec[?field]))
  validations:
    - expression: variables.setBy in ['', variables.user, variables.before[?'rtcfg.dvext.io/set-by'].orValue('')]
      reason: Forbidden
      messageExpression: "'the annotation rtcfg.dvext.io/set-by must be your own name, ' + variables.user + ', or be left out'"
    - expression: variables.extendedBy in ['', variables.user, variables.before[?'rtcfg.dvext.io/extended-by'].orValue('')]
      reason: Forbidden
      messageExpression: "'the annotation rtcfg.dvext.io/extended-by must be your own name, ' + variables.user + ', or be left out'"
    - expression: size(variables.falseMarks) == 0
      reason: Forbidden
      messageExpression: >-
        'the user in the annotation ' + variables.falseMarks[0] + ' must be your own name, ' + variables.user + ', or be left out'
    # Another user stays named only while the values and the reason are theirs.
    - expression: >-
        variables.setBy in ['', variables.user] || !variables.isSigned ||
        variables.wasSigned &&
        variables.now[?'rtcfg.dvext.io/reason'] == variables.before[?'rtcfg.dvext.io/reason'] &&
        (dyn(object.metadata).generation == dyn(oldObject.metadata).generation
          ? variables.extendedBy == variables.before[?'rtcfg.dvext.io/extended-by'].orValue('')
          : variables.extendedBy == variables.user && variables.keepsAllButExpiry)
      reason: Forbidden
      message: this change would pass for that of the user in rtcfg.dvext.io/set-by; put your own name there, or remove it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: configurator-set-by
  labels: {app.kubernetes.io/name: configurator}
spec:
  policyName: configurator-set-by
  {{- include "configurator.enforcement" .Values.setByPolicy | nindent 2 }}
{{- end }}
