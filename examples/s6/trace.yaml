apiVersion: rtcfg.dvext.io/v1alpha1
kind: Generic
metadata: {name: trace, namespace: example-s6}
selector:
  matchLabels: {app: agent}
spec:
  service: agent
  config:
    parameters: {alternative_configs.trace: "true"}
