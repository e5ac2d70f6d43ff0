apiVersion: rtcfg.dvext.io/v1alpha1
kind: Generic
metadata: {name: more-memory, namespace: example-redis}
selector:
  matchLabels: {app: redis}
spec:
  service: redis
  config:
    parameters: {maxmemory: 64mb}
