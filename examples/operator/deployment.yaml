apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
spec:
  selector:
    matchLabels: {app: operator}
  template:
    metadata:
      labels: {app: operator}
    spec:
      serviceAccountName: operator
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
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
        - name: operator
          image: busybox:1.37
          command: [/configurator/configurator, exec, --namespace-selector=example-operator=watched, --]
          args: [/example/operator]
          volumeMounts:
            - {name: binary, mountPath: /configurator, readOnly: true}
            - {name: example, mountPath: /example}
          securityContext: *restricted
      volumes:
        - {name: binary, emptyDir: {}}
        - {name: example, configMap: {name: operator, defaultMode: 0555}}
