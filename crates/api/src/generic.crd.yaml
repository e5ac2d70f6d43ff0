apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: generics.rtcfg.dvext.io
spec:
  group: rtcfg.dvext.io
  scope: Namespaced
  names: {kind: Generic, listKind: GenericList, plural: generics, singular: generic}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Service, type: string, jsonPath: .spec.service}
        - {name: Applied, type: string, jsonPath: .status.progress}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: State, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        # As a date it would print as an age, which for a time to come is "<invalid>".
        - {name: Expires, type: string, jsonPath: .status.expiresAt}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Priority, type: integer, jsonPath: .spec.priority, priority: 1}
        - {name: Selector, type: string, jsonPath: .selector.matchLabels, priority: 1}
        - {name: Parameters, type: string, jsonPath: .spec.config.parameters, priority: 1}
      schema:
        openAPIV3Schema:
          description: Sets parameters of a running service on the pods that it selects, until it is deleted or expires.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            selector:
              description: Selects pods in this namespace by label. Without it, every pod that has the service is selected.
              type: object
              x-kubernetes-validations:
                - rule: has(self.matchLabels) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                  message: "selector needs matchLabels or matchExpressions (check the spelling); for all pods write matchLabels: {}"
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
            spec:
              type: object
              required: [service]
              properties:
                service:
                  description: The name of a service in the sidecar's config.
                  type: string
                  minLength: 1
                config:
                  type: object
                  properties:
                    parameters:
                      description: Values by parameter name, each a string, boolean or integer of at most 64 KiB.
                      type: object
                      maxProperties: 256
                      additionalProperties: {x-kubernetes-preserve-unknown-fields: true}
                podNames:
                  description: Limits the Generic to the pods with these names. They must also match the selector.
                  type: array
                  items: {type: string}
                  x-kubernetes-validations:
                    - rule: size(self) > 0
                      message: podNames is empty; name a pod, or leave it out to reach all pods selected
                priority:
                  description: If several Generics set the same parameter, the highest priority wins, and then the newest. The default is 0.
                  type: integer
                  format: int64
                ttl:
                  description: The Generic expires this long after it was created, such as 15m or 1h30m.
                  type: string
                  maxLength: 32
                  x-kubernetes-validations:
                    - rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))+$')
                      message: write a number with ms, s, m or h, such as 15m or 1h30m, and days as hours (24h for 1d)
                expiresAt:
                  description: The time at which the Generic expires. If ttl is set too, the earlier time is used.
                  type: string
                  format: date-time
                selector:
                  description: Do not use. The selector belongs at the top level, beside spec. It is refused here so that a misplaced one cannot select every pod.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                    - rule: "false"
                      message: selector belongs at the top level, beside spec
            status:
              description: The state of the Generic on its pods. It is only written if `configurator controller` runs.
              type: object
              # Flux counts an object with no status as done.
              default: {observedGeneration: -1}
              properties:
                observedGeneration: {type: integer, format: int64}
                seenBy: {type: integer, description: The number of live pods that it reaches or that still have to undo it.}
                applied: {type: integer}
                waiting: {type: integer}
                overridden: {type: integer}
                expired: {type: integer}
                failed: {type: integer, description: The number of pods on which it is Failed or Rejected.}
                progress: {type: string, description: applied/seenBy}
                expiresAt: {type: string, description: The earlier of spec.ttl and spec.expiresAt.}
                failures:
                  description: The first ten pods, by name, on which it is Failed or Rejected.
                  type: array
                  items:
                    type: object
                    required: [pod, state]
                    properties:
                      pod: {type: string}
                      state: {type: string, enum: [Rejected, Failed]}
                      message: {type: string}
                unreported:
                  description: The selected pods in which no sidecar reports the service. Absent if there are none.
                  type: object
                  properties:
                    count: {type: integer}
                    pods:
                      description: The first ten of these pods, by name.
                      type: array
                      items: {type: string}
                conditions:
                  description: Exactly one of Ready, Reconciling and Stalled is True. Applied is True when it is in effect on every selected pod.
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
