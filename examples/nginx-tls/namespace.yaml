apiVersion: v1
kind: Namespace
metadata:
  name: example-nginx-tls
  labels:
    pod-security.kubernetes.io/enforce: restricted
