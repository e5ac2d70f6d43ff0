# Made from the chart by `make manifests`.
---
# RBAC cannot say "only the object named after your pod", but a pod's token names the pod.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: configurator-own-report
  labels: {app.kubernetes.io/name: configurator}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [rtcfg.dvext.io], apiVersions: [v1alpha1], resources: [configreports], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: service-account
      expression: request.userInfo.username.startsWith('system:serviceaccount:')
    # It edits a report's owners when the pod is deleted with --cascade=orphan.
    - name: not-the-garbage-collector
      expression: request.userInfo.username != 'system:serviceaccount:kube-system:generic-garbage-collector'
    # Storage migration writes each object back as it is.
    - name: changes-something
      expression: object != oldObject
  variables:
    - name: pod
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'].orValue([''])[0]
    - name: uid
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'].orValue([''])[0]
  validations:
    - expression: >-
        object.metadata.name in [variables.pod, 'settings-' + variables.uid] &&
        request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':')
      reason: Forbidden
      message: a sidecar may write only the ConfigReport of its own pod, with that pod's token; check POD_NAME
    - expression: object.metadata.?ownerReferences.orValue([]).exists(owner, owner.uid == variables.uid)
      reason: Forbidden
      message: a ConfigReport must be owned by the pod that writes it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: configurator-own-report
  labels: {app.kubernetes.io/name: configurator}
spec:
  policyName: configurator-own-report
  validationActions: [Deny]
