apiVersion: v2
name: configurator
description: Change how a running process behaves by applying a Kubernetes object
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"
