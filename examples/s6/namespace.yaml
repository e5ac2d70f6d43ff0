apiVersion: v1
kind: Namespace
metadata:
  name: example-s6
  labels:
    pod-security.kubernetes.io/enforce: restricted
