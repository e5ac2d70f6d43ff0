apiVersion: v1
kind: Namespace
metadata:
  name: configurator
  labels: {pod-security.kubernetes.io/enforce: restricted}
