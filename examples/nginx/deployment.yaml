apiVersion: apps/v1
kind: Deployment
metadata:
  name: nginx
spec:
  selector:
    matchLabels: {app: nginx}
  template:
    metadata:
      labels: {app: nginx}
    spec:
      serviceAccountName: nginx
      # With this and one UID for both, the sidecar can see and signal the app.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 101
        runAsGroup: 101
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
        # From nginx's own image, so that it can run `nginx -t`.
        - name: configurator
          image: nginx:1.28
          restartPolicy: Always
          command: [/configurator/configurator, run, --config=/etc/configurator, --pod-info=/configurator-pod, "--listen=:9797"]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          # Holds nginx back until its files are written. That takes up to 30 s if the API server is slow.
          startupProbe:
            httpGet: {path: /readyz, port: 9797}
            periodSeconds: 1
            failureThreshold: 90
          resources:
            requests: {cpu: 5m, memory: 16Mi}
            limits: {memory: 16Mi}
          volumeMounts:
            - {name: binary, mountPath: /configurator, readOnly: true}
            - {name: config, mountPath: /etc/configurator}
            - {name: journal, mountPath: /var/lib/configurator}
            - {name: pod, mountPath: /configurator-pod}
            - {name: runtime, mountPath: /run/configurator}
            - {name: nginx, mountPath: /etc/nginx}
            - {name: tmp, mountPath: /tmp}
          securityContext: *restricted
      containers:
        - name: nginx
          image: nginx:1.28
          # The image's `nginx` is built without the debug log, and logs no more at `debug` than at `info`.
          command: [nginx-debug, -e, stderr, -g, daemon off;]
          ports:
            - containerPort: 8080
          readinessProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 2
          volumeMounts:
            - {name: runtime, mountPath: /run/configurator, readOnly: true}
            - {name: nginx, mountPath: /etc/nginx}
            - {name: tmp, mountPath: /tmp}
          securityContext: *restricted
      volumes:
        - {name: binary, emptyDir: {}}
        - {name: config, configMap: {name: configurator}}
        - {name: journal, emptyDir: {}}
        - name: pod
          downwardAPI:
            items:
              - {path: labels, fieldRef: {fieldPath: metadata.labels}}
              - {path: annotations, fieldRef: {fieldPath: metadata.annotations}}
              - {path: uid, fieldRef: {fieldPath: metadata.uid}}
        - {name: runtime, emptyDir: {}}
        - {name: nginx, configMap: {name: nginx}}
        - {name: tmp, emptyDir: {}}
