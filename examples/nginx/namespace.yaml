apiVersion: v1
kind: Namespace
metadata:
  name: example-nginx
  labels:
    pod-security.kubernetes.io/enforce: restricted
