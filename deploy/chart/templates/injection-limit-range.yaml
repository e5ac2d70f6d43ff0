{{/*
Fits the resources of an injected sidecar into each LimitRange of its namespace, whether it came by the label or by `inject`.

A resource that the LimitRange would refuse, or of which its default would reserve more than a sidecar needs, gets one
amount as its request and its limit. That meets any ratio, and keeps a pod Guaranteed.
*/}}
{{- if (.Values.injection).enabled }}
---
apiVersion: {{ include "configurator.injection.apiVersion" . }}
kind: MutatingAdmissionPolicy
metadata:
  name: configurator-inject-limit-range
  labels: {app.kubernetes.io/name: configurator}
spec:
  failurePolicy: Ignore
  # It may run before the policy that adds the sidecar.
  reinvocationPolicy: IfNeeded
  paramKind: {apiVersion: v1, kind: LimitRange}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
    # A policy that does not match a pod at first is not run again, so this must hold before the label has had its effect.
    - name: injected
      expression: >-
        object.metadata.?annotations[?'rtcfg.dvext.io/injected'].hasValue() || object.metadata.?labels[?'rtcfg.dvext.io/inject'].hasValue()
    - name: limits-containers
      expression: params.spec.?limits.orValue([]).exists(item, item.type == 'Container')
  variables:
    - name: range
      expression: params.spec.limits.filter(item, item.type == 'Container')[0]
    - name: sidecars
      expression: >-
        object.spec.?initContainers.orValue([]).filter(container,
          container.name == 'configurator' && object.metadata.?annotations[?'rtcfg.dvext.io/injected'].hasValue())
    - name: own
      expression: variables.sidecars[0].?resources.orValue({})
    # With the defaults, which the sidecar may have yet to get. Empty where there is none.
    {{- range $kind, $default := dict "requests" "defaultRequest" "limits" "default" }}
    - name: {{ $kind }}
      expression: >-
        ['cpu', 'memory', 'ephemeral-storage'].transformMapEntry(index, name,
          {name: string(variables.own.?{{ $kind }}[?name].or(variables.range[?'{{ $default }}'][?name]).orValue(''))})
    {{- end }}
    - name: defaulted
      expression: >-
        ['cpu', 'memory', 'ephemeral-storage'].filter(name, !variables.own.?requests[?name].hasValue() ||
          object.metadata.annotations[?'kubernetes.io/limit-ranger'].orValue('')
          .matches(' ' + name + '[^;]* request for init container configurator(;|$)'))
    # The containers' requests must fit into the pod's own, which leave no room for a default.
    - name: pooled
      expression: >-
        variables.defaulted.filter(name,
          object.spec.?resources.?requests[?name].hasValue() || object.spec.?resources.?limits[?name].hasValue())
    # Enough for any recipe, brought under the pod's own limit, and between the LimitRange's minimum and maximum.
    - name: amounts
      expression: >-
        variables.requests.transformMap(name, asked, asked != '',
          [name == 'cpu' ? '100m' : name in variables.defaulted ? '192Mi' : string(variables.own.?limits[?name].orValue(asked))]
          .map(amount, [string(object.spec.?resources.?limits[?name].orValue(amount)), amount])
          .map(both, quantity(both[0]).isLessThan(quantity(both[1])) ? both[0] : both[1])
          .map(amount, [string(variables.range.?min[?name].orValue(amount)), amount])
          .map(both, quantity(both[0]).isGreaterThan(quantity(both[1])) ? both[0] : both[1])
          .map(amount, [string(variables.range.?max[?name].orValue(amount)), amount])
          .map(both, quantity(both[0]).isLessThan(quantity(both[1])) ? both[0] : both[1])[0])
    - name: changes
      expression: >-
        variables.amounts.transformMap(name, amount,
          name in variables.pooled ||
          (name in variables.defaulted && quantity(variables.requests[name]).isGreaterThan(quantity(amount))) ||
          variables.range.?min[?name].optMap(min, quantity(variables.requests[name]).isLessThan(quantity(min))).orValue(false) ||
          variables.range.?max[?name].optMap(max, quantity(variables.limits[name]).isGreaterThan(quantity(max))).orValue(false) ||
          variables.range.?maxLimitRequestRatio[?name].optMap(ratio, variables.limits[name] == '' ||
            quantity(variables.limits[name]).asApproximateFloat() >
            quantity(variables.requests[name]).asApproximateFloat() * quantity(ratio).asApproximateFloat()
          ).orValue(false),
          amount)
    - name: resources
      expression: >-
        {'requests': variables.requests, 'limits': variables.limits}.transformMap(kind, amounts,
          amounts.transformMap(name, amount, name in variables.changes || amount != '',
            kind == 'requests' && name in variables.pooled && !variables.range.?maxLimitRequestRatio[?name].hasValue()
            ? string(variables.range.?min[?name].orValue('0')) : variables.changes[?name].orValue(amount)))
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          size(variables.sidecars) == 0 || size(variables.changes) == 0 ? [] :
          object.spec.initContainers.transformList(index, container,
            container.name.matches('^configurator(-install|-seed|-copy)?$'),
            JSONPatch{op: 'add', path: '/spec/initContainers/' + string(index) + '/resources', value: variables.resources})
---
apiVersion: {{ include "configurator.injection.apiVersion" . }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: configurator-inject-limit-range
  labels: {app.kubernetes.io/name: configurator}
spec:
  policyName: configurator-inject-limit-range
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
{{- end }}
