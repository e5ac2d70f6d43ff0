apiVersion: v1
kind: Namespace
metadata:
  name: example-redis
  labels:
    pod-security.kubernetes.io/enforce: restricted
