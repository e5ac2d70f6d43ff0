apiVersion: v2
name: configurator
description: Change how a running process behaves by applying a Kubernetes object
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
