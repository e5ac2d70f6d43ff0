{{/* A role and its binding to a service account of the release: in .namespace, or else cluster-wide. */}}
{{- define "configurator.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {app.kubernetes.io/name: configurator}
rules:
  {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {app.kubernetes.io/name: configurator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}

{{/* `create` cannot be limited to a name. */}}
{{- define "configurator.leaseRules" -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ . }}], verbs: [get, update]}
{{- end }}

{{/* The service account and Deployment of the subcommand .component. It mounts the Secret .secret.name at .secret.path. */}}
{{- define "configurator.program" -}}
{{- $values := get .root.Values .component -}}
{{- $image := .root.Values.image -}}
{{- $labels := printf "{app.kubernetes.io/name: configurator, app.kubernetes.io/component: %s}" .component -}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: configurator-{{ .component }}
  namespace: {{ quote .root.Release.Namespace }}
  labels: {{ $labels }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: configurator-{{ .component }}
  namespace: {{ quote .root.Release.Namespace }}
  labels: {{ $labels }}
spec:
  replicas: {{ $values.replicas }}
  strategy: {{ .strategy }}
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ $labels }}
      {{- with $values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: configurator-{{ .component }}
      {{- with $image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" }}
      {{- with get $values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ .component }}
          image: {{ $image.repository }}:{{ $image.tag }}
          imagePullPolicy: {{ $image.pullPolicy }}
          args:
            {{- concat (list .component "--listen=:9797") .args $values.args | toYaml | nindent 12 }}
          env:
            {{- /* Server-side apply refuses a name that is there twice, so one that the values set is left out. */}}
            {{- $given := list }}
            {{- range $values.env }}{{ $given = append $given .name }}{{ end }}
            {{- range $name, $field := dict "POD_NAME" "metadata.name" "POD_NAMESPACE" "metadata.namespace" }}
            {{- if not (has $name $given) }}
            - {name: {{ $name }}, valueFrom: {fieldRef: {fieldPath: {{ $field }}}}}
            {{- end }}
            {{- end }}
            {{- range $values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9797}
          livenessProbe:
            httpGet: {path: {{ .live }}, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: {{ .ready }}, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml $values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- with .secret }}
          volumeMounts:
            - {name: credentials, mountPath: {{ .path }}, readOnly: true}
      volumes:
        # Optional, so that a missing Secret does not keep the program from its other work.
        - {name: credentials, secret: {secretName: {{ quote .name }}, optional: true}}
      {{- end }}
{{- end }}
