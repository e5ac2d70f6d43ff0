apiVersion: v1
kind: Namespace
metadata:
  name: example-dashboards
  labels:
    pod-security.kubernetes.io/enforce: restricted
