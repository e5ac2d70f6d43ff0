apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis
spec:
  selector:
    matchLabels: {app: redis}
  template:
    metadata:
      labels: {app: redis}
    spec:
      serviceAccountName: configurator-sidecar
      # So that the sidecar sees Redis restart, and sets its parameters again.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: install
          image: localhost/configurator
          args: [install, /configurator]
          volumeMounts:
            - {name: binary, mountPath: /configurator}
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        # From Redis's own image, so that it can run redis-cli.
        - name: configurator
          image: redis:7.4
          restartPolicy: Always
          command: [/configurator/configurator, run, --config=/etc/configurator]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          resources:
            requests: {cpu: 5m, memory: 16Mi}
            limits: {memory: 16Mi}
          volumeMounts:
            - {name: binary, mountPath: /configurator, readOnly: true}
            - {name: config, mountPath: /etc/configurator}
            - {name: journal, mountPath: /var/lib/configurator}
          securityContext: *restricted
      containers:
        - name: redis
          image: redis:7.4
          # It has no password, so it listens only within the pod.
          command: [redis-server, --bind, 127.0.0.1, --save, "", --maxmemory, 32mb]
          readinessProbe:
            exec: {command: [redis-cli, -e, ping]}
            periodSeconds: 2
          volumeMounts:
            - {name: data, mountPath: /data}
          securityContext: *restricted
      volumes:
        - {name: binary, emptyDir: {}}
        - {name: config, configMap: {name: configurator}}
        - {name: journal, emptyDir: {}}
        - {name: data, emptyDir: {}}
