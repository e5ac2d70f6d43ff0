# Made from the chart by `make manifests`.
---
# Keeps the author of a ConfigRollout that has a step with `approve` from approving it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: configurator-approval
  labels: {app.kubernetes.io/name: configurator}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [rtcfg.dvext.io]
        apiVersions: [v1alpha1]
        resources: [configrollouts, configrollouts/status]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: not-trusted
      expression: >-
        !(request.userInfo.username in ["system:serviceaccount:configurator:configurator-controller"])
    - name: needs-approval
      expression: >-
        [dyn(object), dyn(oldObject)].exists(version,
          version != null && version.spec.steps.exists(step, step.?approve.orValue(false)))
  variables:
    - name: user
      expression: request.userInfo.username
    - name: now
      expression: object.metadata.?annotations.orValue({})
    - name: before
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: author
      expression: variables.now[?'rtcfg.dvext.io/set-by'].orValue('')
    - name: oldAuthor
      expression: variables.before[?'rtcfg.dvext.io/set-by'].orValue('')
    - name: steps
      expression: dyn(object).spec.steps
    - name: oldSteps
      expression: "oldObject == null ? [] : dyn(oldObject).spec.steps"
    # A rollout has at most 32 steps.
    - name: oldIndexes
      expression: >-
        [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31].filter(index, index < size(variables.oldSteps))
    - name: oldApprovals
      expression: variables.oldIndexes.filter(index, variables.oldSteps[index].?approve.orValue(false))
    # What pods get, as against how it reaches them.
    - name: changesValues
      expression: >-
        oldObject == null ||
        [dyn(object).spec, dyn(oldObject).spec].exists(spec, spec.exists(field,
          !(field in ['steps', 'bake', 'health', 'onFailure', 'windows', 'expiresAt']) &&
          dyn(object).spec[?field] != dyn(oldObject).spec[?field]))
    - name: extends
      expression: >-
        oldObject != null && has(dyn(oldObject).spec.expiresAt) && (!has(dyn(object).spec.expiresAt) ||
        timestamp(dyn(object).spec.expiresAt) > timestamp(dyn(oldObject).spec.expiresAt))
    - name: promotes
      expression: >-
        !(variables.now[?'rtcfg.dvext.io/promote'].orValue('') in
        ['', variables.before[?'rtcfg.dvext.io/promote'].orValue('')])
  validations:
    # The status holds the step, and whether it is approved.
    - expression: request.?subResource.orValue('') == ''
      reason: Forbidden
      message: only the controller may write the status of a rollout that needs approval
    - expression: "!variables.promotes || !(variables.user in [variables.author, variables.oldAuthor])"
      reason: Forbidden
      message: you are the author of this rollout, so someone else must promote it
    # More time for the same values does not go through the steps again.
    - expression: "!variables.extends || variables.user != variables.author"
      reason: Forbidden
      message: you are the author of this rollout, so someone else must extend it
    # For everyone, since whoever took the approval out could be the next author.
    - expression: >-
        variables.oldApprovals.all(approval,
          approval < size(variables.steps) && variables.steps[approval].?approve.orValue(false) &&
          variables.oldIndexes.all(index, index > approval ||
            variables.steps[index].?pods == variables.oldSteps[index].?pods &&
            variables.steps[index].?selector == variables.oldSteps[index].?selector))
      reason: Forbidden
      message: a step with approve must stay, and so must the pods of the steps up to it
    - expression: variables.author == variables.user || !variables.changesValues && size(variables.oldApprovals) > 0
      reason: Forbidden
      messageExpression: >-
        'a rollout that needs approval must name whoever sets its values; add the annotation rtcfg.dvext.io/set-by: ' +
        variables.user
    - expression: >-
        variables.author == variables.oldAuthor ||
        variables.author == variables.user && (variables.changesValues || variables.oldAuthor == '')
      reason: Forbidden
      message: the author in rtcfg.dvext.io/set-by may change only with the values, and only to your own name
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: configurator-approval
  labels: {app.kubernetes.io/name: configurator}
spec:
  policyName: configurator-approval
  validationActions: [Deny]
