image:
  repository: localhost/configurator
  tag: dev
  pullPolicy: IfNotPresent
  pullSecrets: []

sidecar:
  # Each of these namespaces, which must exist, gets the service account configurator-sidecar with the sidecar's rights.
  namespaces: []

# Keeps each sidecar to its own pod's ConfigReport. Kubernetes 1.29 does not serve it: there, turn it off.
admissionPolicy:
  enabled: true

# Writes each Generic's status. Sidecars work without it.
controller:
  enabled: true
  replicas: 1
  args: []
  env: []
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 256Mi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Rolls workloads whose ConfigMaps or Secrets changed. It can read Secrets and edit workloads wherever it works.
reloader:
  enabled: false
  # Where it works and has rights. Empty means the whole cluster.
  namespaces: []
  # Each of the next five sets a flag, and grants or withholds the rights that go with it.
  namespaceSelector: ""
  secrets: true
  jobs: true # and CronJobs
  argoRollouts: false
  csi: false
  # More than one take turns by a Lease.
  replicas: 1
  # Such as --reload-strategy=annotations.
  args: []
  # Such as ALERT_ON_RELOAD.
  env: []
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 128Mi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
