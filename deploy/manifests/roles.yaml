# Made from the chart by `make manifests`.
---
# Bind these with a RoleBinding, which confines them to its namespace. Nothing is bound by default.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: configurator-sidecar-minimal
  labels: {app.kubernetes.io/name: configurator}
rules:
  - {apiGroups: [rtcfg.dvext.io], resources: [generics], verbs: [list, watch]}
  - {apiGroups: [rtcfg.dvext.io], resources: [configreports], verbs: [get, create, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
# For a sidecar without --pod-info, which watches its Pod. RBAC cannot keep it from the namespace's other Pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: configurator-sidecar
  labels: {app.kubernetes.io/name: configurator}
rules:
  - {apiGroups: [rtcfg.dvext.io], resources: [generics], verbs: [list, watch]}
  - {apiGroups: [rtcfg.dvext.io], resources: [configreports], verbs: [get, create, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: configurator-operator
  labels: {app.kubernetes.io/name: configurator}
rules:
  - {apiGroups: [rtcfg.dvext.io], resources: [generics, configrollouts], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [rtcfg.dvext.io], resources: [configreports], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  # To find the pods of deployment/NAME and its like.
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets, replicasets], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get]}
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [get]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get]}
  - {apiGroups: [apps.kruise.io], resources: [clonesets, statefulsets, daemonsets], verbs: [get]}
  - {apiGroups: [apps.openshift.io], resources: [deploymentconfigs], verbs: [get]}
  - {apiGroups: [keda.sh], resources: [scaledjobs], verbs: [get]}
  # For doctor.
  - {apiGroups: [""], resources: [limitranges], verbs: [list]}
---
# For `attach`, beside configurator-operator. It allows running any code in the namespace's pods, as any of its accounts.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: configurator-attach
  labels: {app.kubernetes.io/name: configurator}
rules:
  - {apiGroups: [""], resources: [pods/ephemeralcontainers], verbs: [patch]}
  # To give the pod's account the sidecar's rights.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [create, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [configurator-sidecar-minimal], verbs: [bind]}
  # Only for pods that mount no token.
  - {apiGroups: [""], resources: [serviceaccounts/token], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], verbs: [create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: configurator-viewer
  labels: {app.kubernetes.io/name: configurator}
rules:
  - {apiGroups: [rtcfg.dvext.io], resources: [generics, configreports, configrollouts], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
