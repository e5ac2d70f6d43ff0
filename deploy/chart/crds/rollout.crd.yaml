apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: configrollouts.rtcfg.dvext.io
spec:
  group: rtcfg.dvext.io
  scope: Namespaced
  names: {kind: ConfigRollout, listKind: ConfigRolloutList, plural: configrollouts, singular: configrollout}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Service, type: string, jsonPath: .spec.service}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Reason, type: string, jsonPath: .status.reason}
        - {name: Step, type: integer, jsonPath: .status.step}
        - {name: Updated, type: string, jsonPath: .status.progress}
        - {name: Revision, type: string, jsonPath: .status.revision}
        - {name: Expires, type: string, jsonPath: .spec.expiresAt, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Stable, type: string, jsonPath: .status.stableRevision, priority: 1}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          description: Rolls parameters of a running service out to its pods in steps, and rolls back if the pods turn unhealthy.
          type: object
          required: [spec]
          x-kubernetes-validations:
            # A controller writes the status before any Generic. One that ignores the expiry writes no such condition.
            - rule: >-
                !has(self.spec.expiresAt) || !has(self.status) || !has(self.status.conditions) ||
                self.status.conditions.exists(c, c.type == 'Expired') ||
                has(oldSelf.status) && has(oldSelf.status.conditions) &&
                !oldSelf.status.conditions.exists(c, c.type == 'Expired') &&
                self.status.observedGeneration == oldSelf.status.observedGeneration
              message: this controller is too old for spec.expiresAt, and would make the change permanent; upgrade it
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata:
              type: object
              properties:
                # Its Generics carry the name in a label.
                name: {type: string, maxLength: 63}
            spec:
              type: object
              required: [selector, service, steps]
              properties:
                selector:
                  description: Selects pods in this namespace by label. It cannot be changed.
                  type: object
                  x-kubernetes-validations:
                    - rule: has(self.matchLabels) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                      message: "selector needs matchLabels or matchExpressions (check the spelling); for all pods write matchLabels: {}"
                    - rule: self == oldSelf
                      message: selector cannot be changed; make another ConfigRollout
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties: {type: string}
                    matchExpressions:
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        required: [key, operator]
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need at least one value; Exists and DoesNotExist take none
                        properties:
                          key: {type: string}
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values:
                            type: array
                            items: {type: string}
                service:
                  description: The name of a service in the sidecar's config. It cannot be changed.
                  type: string
                  minLength: 1
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: service cannot be changed; make another ConfigRollout
                config:
                  type: object
                  properties:
                    parameters:
                      description: Values by parameter name, each a string, boolean or integer of at most 64 KiB.
                      type: object
                      maxProperties: 256
                      additionalProperties: {x-kubernetes-preserve-unknown-fields: true}
                priority:
                  description: Works like a Generic's priority. The default is -100, so a plain Generic overrides the rollout.
                  type: integer
                  format: int64
                expiresAt:
                  description: When every pod undoes the change, such as 2027-01-05T10:00:00Z. Pods keep to it even if the controller is down.
                  type: string
                  format: date-time
                steps:
                  description: Each step gives the change to more pods. A last step for all pods is added automatically.
                  type: array
                  minItems: 1
                  maxItems: 32
                  items:
                    type: object
                    x-kubernetes-validations:
                      - rule: has(self.pods) != has(self.selector)
                        message: a step needs either pods, such as 1 or 10%, or a selector
                    properties:
                      pods:
                        description: The total number of pods that have the change at this step, such as 1 or 10%. It includes earlier steps.
                        x-kubernetes-int-or-string: true
                        minimum: 1
                        maximum: 999999999
                        pattern: ^([1-9][0-9]{0,8}|[1-9][0-9]?%|100%)$
                      selector:
                        description: Gives the change to the rollout's pods that also match this selector.
                        type: object
                        x-kubernetes-validations:
                          - rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                            message: "a step's selector needs matchLabels or matchExpressions (check the spelling); for all pods write pods: 100%"
                        properties:
                          matchLabels:
                            type: object
                            additionalProperties: {type: string}
                          matchExpressions:
                            type: array
                            maxItems: 64
                            items:
                              type: object
                              required: [key, operator]
                              x-kubernetes-validations:
                                - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                  message: In and NotIn need at least one value; Exists and DoesNotExist take none
                              properties:
                                key: {type: string}
                                operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                                values:
                                  type: array
                                  items: {type: string}
                      bake:
                        description: How long the pods must stay healthy once all have the change. The default is spec.bake.
                        type: string
                        maxLength: 32
                        x-kubernetes-validations:
                          - rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$')
                            message: write a number with ms, s, m or h, such as 30s or 1h30m
                      approve:
                        description: After the bake, wait for `configurator rollout promote`.
                        type: boolean
                bake:
                  description: How long the pods must stay healthy, in steps without their own bake and in the last step. The default is 1m.
                  type: string
                  maxLength: 32
                  x-kubernetes-validations:
                    - rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$')
                      message: write a number with ms, s, m or h, such as 30s or 1h30m
                health:
                  type: object
                  properties:
                    maxUnhealthy:
                      description: How many of the pods with the change may be unhealthy, such as 1 or 5%. The default is 0.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      maximum: 999999999
                      pattern: ^([0-9]{1,9}|[0-9]{1,2}%|100%)$
                    deadline:
                      description: How long a step's pods may take to apply the change. The default is 2m.
                      type: string
                      maxLength: 32
                      x-kubernetes-validations:
                        - rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$')
                          message: write a number with ms, s, m or h, such as 30s or 1h30m
                    queries:
                      description: Prometheus queries whose values must stay between min and max. The controller needs --prometheus for them.
                      type: array
                      maxItems: 16
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      items:
                        type: object
                        required: [name, query]
                        x-kubernetes-validations:
                          - rule: has(self.min) || has(self.max)
                            message: a query needs min or max
                        properties:
                          name: {type: string, minLength: 1, maxLength: 63}
                          query:
                            description: PromQL. `{{ pods }}` is a regex for the pods with the change, and `{{ namespace }}` is their namespace.
                            type: string
                            minLength: 1
                            maxLength: 8192
                          min: {type: number}
                          max: {type: number}
                onFailure:
                  description: What to do when a step fails. RollBack, the default, undoes the change. Hold stops and leaves it on its pods, so that you can inspect them.
                  type: string
                  enum: [RollBack, Hold]
                windows:
                  description: Maintenance windows. Pods get the change only while one is open, and never during a freeze. A rollback waits for neither.
                  type: array
                  maxItems: 32
                  items:
                    type: object
                    required: [from, to]
                    x-kubernetes-validations:
                      - rule: has(self.freeze) || self.from != self.to
                        message: it opens and closes at the same time; a whole day is from 00:00 to 24:00
                      - rule: has(self.freeze) || !(self.from.contains('-') || self.to.contains('-'))
                        message: "only a freeze has dates; give it a name, such as freeze: holidays"
                      - rule: "!has(self.freeze) || (self.from.contains('-') && self.to.contains('-') && !has(self.days))"
                        message: a freeze has dates, such as 2027-12-23 or 2027-12-23T18:00, and no days of the week
                      - rule: "!has(self.freeze) || self.from < self.to || (size(self.to) == 10 && self.from.startsWith(self.to))"
                        message: the freeze must end after it starts; check the years
                    properties:
                      freeze:
                        description: Makes this a freeze of that name. No change starts between its dates, whatever the other windows say.
                        type: string
                        minLength: 1
                        maxLength: 63
                      days:
                        description: The days on which it opens, such as Mon. The default is every day.
                        type: array
                        maxItems: 7
                        items:
                          type: string
                          maxLength: 16
                          x-kubernetes-validations:
                            - rule: self.matches('^(?i)((mon|fri|sun)(day)?|tue(sday)?|wed(nesday)?|thu(rsday)?|sat(urday)?)$')
                              message: write Mon, Tue, Wed, Thu, Fri, Sat or Sun
                      from:
                        description: A time such as 09:00. For a freeze, a date such as 2027-12-23 or 2027-12-23T18:00.
                        type: string
                        maxLength: 16
                        x-kubernetes-validations:
                          - rule: self.matches('^(([01]?[0-9]|2[0-3]):[0-5][0-9]|[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2})?)$')
                            message: write a time from 00:00 to 23:59, or for a freeze a date such as 2027-12-23 or 2027-12-23T18:00
                      to:
                        description: When the window closes. A time earlier than `from` means the next day. For a freeze, a date without a time includes that day.
                        type: string
                        maxLength: 16
                        x-kubernetes-validations:
                          - rule: self.matches('^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00|[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2})?)$')
                            message: write a time from 00:00 to 24:00, or for a freeze a date such as 2028-01-02 or 2028-01-02T09:00
                      timeZone:
                        description: A name such as Europe/Berlin. The default is UTC.
                        type: string
                        maxLength: 64
            status:
              description: The state of the rollout. `configurator controller --rollouts` writes it, and resumes from it after a restart.
              type: object
              # Flux counts an object with no status as done.
              default:
                observedGeneration: -1
                reason: AwaitingController
                message: no controller has answered yet; it starts once a controller runs with --rollouts
              properties:
                observedGeneration: {type: integer, format: int64}
                phase: {type: string, enum: [Progressing, AwaitingApproval, AwaitingWindow, Held, Complete, RolledBack]}
                reason: {type: string}
                message: {type: string}
                revision: {type: string, description: A hash of the parameters and their priority.}
                stableRevision: {type: string, description: The last revision that completed.}
                attempt: {type: integer, description: How many times the rollout has started from its first step.}
                step: {type: integer, description: The current step. The first is 1.}
                steps: {type: integer, description: The number of steps including the automatic last one.}
                approved: {type: boolean, description: Whether the current step has been promoted.}
                acceptsUnhealthyPods: {type: boolean, description: Whether a promote has let the steps take pods that are unhealthy already.}
                specHash: {type: string, description: Tells an edit that only moves the expiry from one that starts the rollout again.}
                totalPods: {type: integer, description: The number of live pods that it selects and that report the service.}
                targetPods: {type: integer, description: The number of pods that have the revision or are about to get it.}
                updatedPods: {type: integer, description: "The number of pods that have applied the revision. When RolledBack, the number that still have to undo it."}
                progress: {type: string, description: updatedPods/totalPods}
                deadlineAt: {type: string, format: date-time}
                bakeEndsAt: {type: string, format: date-time}
                windowOpensAt: {type: string, format: date-time}
                failure:
                  description: Why it stopped.
                  type: object
                  required: [reason, message, time]
                  properties:
                    reason: {type: string}
                    pod: {type: string}
                    message: {type: string}
                    time: {type: string, format: date-time}
                queries:
                  description: The last answer to each query.
                  type: array
                  items:
                    type: object
                    required: [name, result]
                    properties:
                      name: {type: string}
                      result: {type: string}
                droppedParameters:
                  description: The parameters that the stable revision sets and this one does not. One without a default is unset on all pods at once, at the end.
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      default: {x-kubernetes-preserve-unknown-fields: true}
                pods:
                  description: The pods that get the revision, and the health of each before it did.
                  type: array
                  items:
                    type: object
                    required: [name, uid, step, restarts, baseline]
                    properties:
                      name: {type: string}
                      uid: {type: string}
                      step: {type: integer}
                      restarts: {type: integer}
                      baseline: {type: string, enum: [Healthy, Starting, Unhealthy]}
                      joinedAt: {type: string, format: date-time}
                lostPods:
                  description: The pods that were evicted, or ended unhealthy, with the change. They count against health.maxUnhealthy.
                  type: array
                  items: {type: string}
                generics:
                  description: The Generics of this attempt.
                  type: array
                  items: {type: string}
                stableGeneric: {type: string}
                handled:
                  description: The last value seen of the annotations rtcfg.dvext.io/promote, abort and retry.
                  type: object
                  properties:
                    promote: {type: string}
                    abort: {type: string}
                    retry: {type: string}
                requests:
                  description: The last promotes, aborts and retries that took effect, and who asked for each.
                  type: array
                  items:
                    type: object
                    properties:
                      time: {type: string, format: date-time}
                      action: {type: string}
                      by: {type: string}
                      generation: {type: integer, format: int64}
                      revision: {type: string}
                      step: {type: integer}
                      undoneGenerics:
                        type: array
                        items: {type: string}
                conditions:
                  description: Exactly one of Ready, Reconciling and Stalled is True. A rollout with an expiry also has Expired.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
