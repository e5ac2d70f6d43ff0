apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      serviceAccountName: agent
      securityContext:
        runAsNonRoot: true
        runAsUser: 911
        runAsGroup: 911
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
      containers:
        - name: agent
          # Any image with s6 will do.
          image: lsiobase/alpine:3.22
          command: [/example/init]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          volumeMounts:
            - {name: binary, mountPath: /configurator, readOnly: true}
            - {name: example, mountPath: /example}
            - {name: journal, mountPath: /var/lib/configurator}
            - {name: pod, mountPath: /configurator-pod}
            - {name: services, mountPath: /services}
          securityContext: *restricted
      volumes:
        - {name: binary, emptyDir: {}}
        - {name: example, configMap: {name: agent, defaultMode: 0555}}
        - {name: journal, emptyDir: {}}
        - name: pod
          downwardAPI:
            items:
              - {path: labels, fieldRef: {fieldPath: metadata.labels}}
              - {path: annotations, fieldRef: {fieldPath: metadata.annotations}}
              - {path: uid, fieldRef: {fieldPath: metadata.uid}}
        - {name: services, emptyDir: {}}
