apiVersion: v1
kind: Namespace
metadata:
  name: example-operator
  labels:
    pod-security.kubernetes.io/enforce: restricted
    example-operator: watched
