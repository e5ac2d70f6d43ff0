apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: configreports.rtcfg.dvext.io
spec:
  group: rtcfg.dvext.io
  scope: Namespaced
  names: {kind: ConfigReport, listKind: ConfigReportList, plural: configreports, singular: configreport}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Service, type: string, jsonPath: ".report.services[0].name"}
        - {name: State, type: string, jsonPath: ".report.services[0].state"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: ".report.services[0].message", priority: 1}
      schema:
        openAPIV3Schema:
          description: One pod's parameters, the values in effect, and the state of each Generic on it. The pod's sidecar writes it.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            report:
              type: object
              properties:
                services:
                  type: array
                  items:
                    type: object
                    required: [name, state]
                    properties:
                      name: {type: string}
                      pid: {type: integer}
                      state: {type: string, enum: [Ready, Waiting, Paused, Failed]}
                      reason: {type: string, description: The cause of the state as one CamelCase word. New words may appear.}
                      message: {type: string}
                      parameters:
                        description: The parameters that can be set. A name such as drain.* stands for every name that starts with that prefix.
                        type: array
                        items:
                          type: object
                          required: [name, type]
                          properties:
                            name: {type: string}
                            type: {type: string, enum: [boolean, integer, enum, string]}
                            values:
                              type: array
                              items: {type: string}
                            min: {type: integer, format: int64}
                            max: {type: integer, format: int64}
                            pattern: {type: string}
                            range:
                              description: For a string that is a number with a fraction or a unit.
                              type: object
                              properties:
                                min: {type: number}
                                max: {type: number}
                                unit: {type: string}
                                suffixes:
                                  type: array
                                  items: {type: string}
                                real: {type: boolean}
                            key: {type: string}
                            default: {x-kubernetes-preserve-unknown-fields: true}
                            maxTTL: {type: string, description: A Generic that sets it must expire within this time.}
                            description: {type: string}
                      offer:
                        description: The program's own settings that can be set too. The ConfigReport settings-POD_UID lists them.
                        type: object
                        properties:
                          digest: {type: string, description: Of that list. Absent until the program has given it.}
                          count: {type: integer}
                          maxTTL: {type: string}
                      inEffect:
                        type: array
                        items:
                          type: object
                          required: [name, value, generic, since]
                          properties:
                            name: {type: string}
                            value: {type: string}
                            generic: {type: string}
                            since: {type: string, format: date-time}
                            expiry: {type: string, format: date-time}
                      features:
                        description: The optional features that this sidecar supports, such as Reapply.
                        type: array
                        items: {type: string}
                      readings:
                        description: What the program had when it was last asked.
                        type: object
                        properties:
                          values:
                            type: array
                            items:
                              type: object
                              required: [name]
                              properties:
                                name: {type: string}
                                value: {type: string, description: Absent if it is unknown. The reason and the message then say why.}
                                file: {type: string, description: The file whose key was read. Absent if the program was asked.}
                                time: {type: string, format: date-time}
                                reason: {type: string, description: One CamelCase word. New words may appear.}
                                message: {type: string}
                                generic: {type: string, description: The Generic that changed it.}
                                original: {type: string}
                                differs: {type: boolean, description: Whether the value is not what the Generic set.}
                                ownerChange:
                                  description: The owner's own value has changed under the Generic's.
                                  type: object
                                  properties:
                                    reason: {type: string, description: One CamelCase word. New words may appear.}
                                    value: {type: string}
                          edits:
                            description: What the values of the latest `configurator export` would change in the owner's files.
                            type: array
                            items:
                              type: object
                              properties:
                                request: {type: string}
                                path: {type: string}
                                format: {type: string}
                                keys:
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      parameter: {type: string}
                                      key:
                                        type: array
                                        items: {type: string}
                                hunks:
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      after: {type: integer}
                                      removed: {type: string}
                                      added: {type: string}
                                message: {type: string}
                          answered:
                            description: The latest requests of `configurator get` that the values were read for.
                            type: array
                            items: {type: string}
                      history:
                        description: The latest changes to the service's Generics on this pod.
                        type: object
                        required: [since]
                        properties:
                          since: {type: string, format: date-time, description: The history is complete from this time on.}
                          truncated: {type: boolean}
                          entries:
                            type: array
                            items:
                              type: object
                              properties:
                                time: {type: string, format: date-time}
                                action: {type: string, description: One CamelCase word. New words may appear.}
                                generic: {type: string}
                                generation: {type: integer, format: int64}
                                change: {type: string}
                                by: {type: string}
                                reason: {type: string}
                                message: {type: string}
                generics:
                  description: The Generics that reach the pod, and those that are deleted or no longer select it but are not undone yet.
                  type: array
                  items:
                    type: object
                    required: [name, uid, generation, state]
                    properties:
                      name: {type: string}
                      uid: {type: string}
                      generation: {type: integer, format: int64}
                      state: {type: string, enum: [Applied, Waiting, Overridden, Expired, Rejected, Failed]}
                      reason: {type: string, description: The cause of the state as one CamelCase word. New words may appear.}
                      message: {type: string}
                      reapplied: {type: string, description: The last reapply request that the pod has handled.}
                      leftover:
                        description: The values that are not undone yet, if the Generic is deleted or no longer selects the pod.
                        type: object
                        required: [service]
                        properties:
                          service: {type: string}
                          values:
                            type: object
                            additionalProperties: {type: string}
                omittedGenerics:
                  description: The number of Generics left out because the report was too large. They may still be in effect.
                  type: integer
                agent:
                  description: N, if the report is from the ephemeral container configurator-N that `configurator attach` added.
                  type: integer
                configHash:
                  description: A short hash of the config files that the sidecar uses.
                  type: string
                journalLost:
                  description: That agent did not find the journal of the one before. A change that was never reported may still be in effect.
                  type: boolean
                catalogs:
                  description: Only in a ConfigReport named settings-POD_UID. For each service of that pod, the settings that it offers, as JSON.
                  type: array
                  items: {type: string}
