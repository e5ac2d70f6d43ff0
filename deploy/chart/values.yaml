image:
  repository: localhost/configurator
  tag: dev
  pullPolicy: IfNotPresent
  pullSecrets: []

sidecar:
  # Each of these namespaces, which must exist, gets the service account configurator-sidecar with the sidecar's rights.
  # With injection.enabled, all of its accounts get the role configurator-sidecar-minimal, so that the label is enough.
  namespaces: []

# Keeps each sidecar to its own pod's ConfigReport. Kubernetes 1.29 does not serve it: there, turn it off.
admissionPolicy:
  enabled: true

# Asks RBAC about each parameter of a Generic or a ConfigRollout. See docs/guides/rights.md before you turn it on.
parameterRights:
  enabled: false
  # Lets through what it would refuse, with a warning and an entry in the audit log.
  warnOnly: false
  # A label selector. Empty means all namespaces.
  namespaceSelector: {}

# Holds the annotation rtcfg.dvext.io/set-by to the real user. The two keys after `enabled` are as above.
setByPolicy:
  enabled: false
  warnOnly: false
  namespaceSelector: {}
  # Users who may write any name, such as the service account that restores backups.
  trustedUsers: []

# Keeps the author of a ConfigRollout from approving it. See docs/guides/rights.md for what it does not prevent.
approvalPolicy:
  enabled: false
  warnOnly: false
  namespaceSelector: {}
  # Users whom it does not check, such as the service account of your GitOps tool.
  trustedUsers: []

# Adds the sidecar to each new pod that has the label rtcfg.dvext.io/inject. It needs MutatingAdmissionPolicy, which is
# on from Kubernetes 1.36, and can be turned on from 1.34.
injection:
  enabled: false

attach:
  # Lets every user of the cluster read the image's name, so that `configurator attach` needs no --image.
  publishImage: true
  # In each of these namespaces, which must exist, the controller replaces an agent that dies before its undo.
  # It then has the right to run containers in the pods there. See docs/reference/security.md.
  reattachNamespaces: []

# Writes each Generic's status. Sidecars work without it.
controller:
  enabled: true
  # Deletes the Generics that `configurator set` made, a day after they expire.
  deleteExpired: false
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

# Has the controller carry out ConfigRollouts. It then has the right to write Generics in every namespace.
rollouts:
  enabled: false
  # For health queries, such as http://prometheus.monitoring:9090.
  prometheus: ""
  # Sent with each query, such as {X-Scope-OrgID: shop}.
  prometheusHeaders: {}
  # Credentials for Prometheus, from a Secret in the release's namespace. The controller follows changes to it.
  prometheusSecret:
    name: ""
    # The key that holds a bearer token. Empty means none.
    tokenKey: token
    # For each header, the key that holds its value, such as {X-Api-Key: key}.
    headerKeys: {}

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

# See docs/guides/monitoring.md. The first two need the Prometheus operator's CRDs, and the `labels` that your Prometheus selects.
monitoring:
  podMonitor:
    enabled: false
    labels: {}
    # The pods in which to look for sidecars. Empty means all.
    sidecarSelector: {}
    # For a container named `configurator` that has no port of that name.
    sidecarPort: 9797
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for the sidecar that loads Grafana's dashboards.
  dashboard:
    enabled: false
    # Empty means the release's.
    namespace: ""
    labels: {grafana_dashboard: "1"}
    annotations: {}
