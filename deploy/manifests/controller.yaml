# Made from the chart by `make manifests`.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: configurator-controller
  namespace: "configurator"
  labels: {app.kubernetes.io/name: configurator, app.kubernetes.io/component: controller}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: configurator-controller
  labels: {app.kubernetes.io/name: configurator}
rules:
  - {apiGroups: [rtcfg.dvext.io], resources: [generics, configreports], verbs: [list, watch]}
  - {apiGroups: [rtcfg.dvext.io], resources: [generics/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: configurator-controller
  labels: {app.kubernetes.io/name: configurator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: configurator-controller}
subjects:
  - {kind: ServiceAccount, name: configurator-controller, namespace: "configurator"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: configurator-controller-lease
  namespace: "configurator"
  labels: {app.kubernetes.io/name: configurator}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [configurator-controller], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: configurator-controller-lease
  namespace: "configurator"
  labels: {app.kubernetes.io/name: configurator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: configurator-controller-lease}
subjects:
  - {kind: ServiceAccount, name: configurator-controller, namespace: "configurator"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: configurator-controller
  namespace: "configurator"
  labels: {app.kubernetes.io/name: configurator, app.kubernetes.io/component: controller}
spec:
  replicas: 1
  strategy: {type: RollingUpdate}
  selector:
    matchLabels: {app.kubernetes.io/name: configurator, app.kubernetes.io/component: controller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: configurator, app.kubernetes.io/component: controller}
    spec:
      serviceAccountName: configurator-controller
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: localhost/configurator:dev
          imagePullPolicy: IfNotPresent
          args:
            - controller
            - --listen=:9797
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          ports:
            - {name: metrics, containerPort: 9797}
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
