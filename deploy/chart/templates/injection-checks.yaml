{{/*
What the API server says about the label rtcfg.dvext.io/inject, since a mutating policy can say nothing.

A mistake in the label or its annotations is refused, if possible in the workload, before any pod is replaced. A pod that
cannot take the sidecar runs without it, and whoever creates it gets a warning.
*/}}
{{- if (.Values.injection).enabled }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: configurator-inject
  labels: {app.kubernetes.io/name: configurator}
spec:
  failurePolicy: Ignore
  {{- include "configurator.injection.labelledPods" . | nindent 2 }}
  variables:
    - name: metadata
      expression: dyn(object.metadata)
    {{- include "configurator.injection.settings" . | nindent 4 }}
  validations:
    - expression: variables.mistake == ''
      messageExpression: "'cannot add the sidecar for the label rtcfg.dvext.io/inject: ' + variables.mistake"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: configurator-inject-workloads
  labels: {app.kubernetes.io/name: configurator}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: labelled
      expression: object.spec.template.?metadata.?labels[?'rtcfg.dvext.io/inject'].orValue('false') != 'false'
    - name: not-injected
      expression: "!object.spec.template.?metadata.?annotations[?'rtcfg.dvext.io/injected'].hasValue()"
    # A workload with an older mistake can still be scaled and deleted.
    - name: changed
      expression: oldObject == null || oldObject.spec.template.metadata != object.spec.template.metadata
  variables:
    - name: metadata
      expression: dyn(object.spec.template.metadata)
    {{- include "configurator.injection.settings" . | nindent 4 }}
  validations:
    - expression: variables.mistake == ''
      messageExpression: "'cannot add the sidecar for the label rtcfg.dvext.io/inject: ' + variables.mistake"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: configurator-inject-warning
  labels: {app.kubernetes.io/name: configurator}
spec:
  failurePolicy: Ignore
  {{- include "configurator.injection.labelledPods" . | nindent 2 }}
  validations:
    - expression: "!object.metadata.?annotations[?'rtcfg.dvext.io/not-injected'].hasValue()"
      messageExpression: "'the pod runs without the sidecar: ' + object.metadata.annotations['rtcfg.dvext.io/not-injected']"
---
# The init container configurator-seed has copied files of the image that the pod was made with.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: configurator-inject-image
  labels: {app.kubernetes.io/name: configurator}
spec:
  failurePolicy: Ignore
  matchConstraints:
    objectSelector:
      matchExpressions:
        - {key: rtcfg.dvext.io/inject, operator: Exists}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  validations:
    - expression: >-
        !object.spec.?initContainers.orValue([]).exists(container, container.name == 'configurator-seed') ||
        object.spec.containers.all(index, container,
          container.image == oldObject.spec.containers[index].image ||
          !container.?volumeMounts.orValue([]).exists(mount, mount.name.startsWith('configurator-shared-')))
      message: the app has a copy of files of its present image, so replace the pod instead of changing its image
{{- range $suffix, $action := dict "" "Deny" "-workloads" "Deny" "-warning" "Warn" "-image" "Deny" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: configurator-inject{{ $suffix }}
  labels: {app.kubernetes.io/name: configurator}
spec:
  policyName: configurator-inject{{ $suffix }}
  validationActions: [{{ $action }}]
{{- end }}
{{- end }}
