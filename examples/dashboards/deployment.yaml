apiVersion: apps/v1
kind: Deployment
metadata:
  name: dashboards
spec:
  selector:
    matchLabels: {app: dashboards}
  template:
    metadata:
      labels: {app: dashboards}
    spec:
      serviceAccountName: configurator-sidecar
      # httpd ignores SIGTERM.
      terminationGracePeriodSeconds: 2
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # It only writes files, so it needs neither the app's image nor its processes.
        - name: configurator
          image: localhost/configurator
          restartPolicy: Always
          args: [run, --config=/etc/configurator, "--listen=:9797"]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          # Holds the app back until the dashboards are there.
          startupProbe:
            httpGet: {path: /readyz, port: 9797}
            periodSeconds: 1
            failureThreshold: 90
          resources:
            requests: {cpu: 5m, memory: 32Mi}
            limits: {memory: 32Mi}
          volumeMounts:
            - {name: config, mountPath: /etc/configurator}
            - {name: journal, mountPath: /var/lib/configurator}
            - {name: dashboards, mountPath: /dashboards}
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        # In place of Grafana, whose file provider would read the same folder.
        - name: app
          image: busybox:1.37
          command: [httpd, -f, -p, "8080", -h, /dashboards]
          readinessProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 2
          volumeMounts:
            - {name: dashboards, mountPath: /dashboards, readOnly: true}
          securityContext: *restricted
      volumes:
        - {name: config, configMap: {name: configurator}}
        - {name: journal, emptyDir: {}}
        - {name: dashboards, emptyDir: {}}
