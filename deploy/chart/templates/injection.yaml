{{/*
The label rtcfg.dvext.io/inject. It must give the same pod as crates/ctl/src/commands/inject, which tests/suite/inject/label.rs checks.

A mutating policy cannot refuse a pod with a reason. So it leaves such a pod alone, and a validating one refuses it.
*/}}

{{/* Which pods both policies look at, and the variables that lead up to `refusal`. */}}
{{- define "configurator.injection.common" -}}
failurePolicy: Fail
matchConstraints:
  objectSelector:
    matchExpressions:
      - {key: rtcfg.dvext.io/inject, operator: Exists}
      - {key: rtcfg.dvext.io/inject, operator: NotIn, values: ["false"]}
  resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
matchConditions:
  # A pod that comes from `configurator inject` or from a backup has the sidecar already.
  - name: not-injected
    expression: >-
      !object.metadata.?annotations[?'rtcfg.dvext.io/injected'].hasValue() ||
      !object.spec.?initContainers.orValue([]).exists(container, container.name == 'configurator')
variables:
  - name: configMap
    expression: object.metadata.labels['rtcfg.dvext.io/inject']
  - name: annotations
    expression: object.metadata.?annotations.orValue({})
  - name: appName
    expression: >-
      variables.annotations[?'rtcfg.dvext.io/inject-container']
      .or(variables.annotations[?'kubectl.kubernetes.io/default-container'])
      .orValue(object.spec.containers[0].name)
  - name: appIndex
    expression: object.spec.containers.map(container, string(container.name)).indexOf(string(variables.appName))
  - name: appMounts
    expression: object.spec.containers[variables.appIndex].?volumeMounts.orValue([])
  - name: appMountPaths
    expression: variables.appMounts.map(mount, '/' + string(mount.mountPath).findAll('[^/]+').join('/'))
  - name: runFrom
    expression: variables.annotations[?'rtcfg.dvext.io/inject-run-from'].orValue('app')
  - name: shareProcesses
    expression: variables.annotations[?'rtcfg.dvext.io/inject-share-processes'].orValue('true')
  - name: inMemory
    expression: variables.annotations[?'rtcfg.dvext.io/inject-in-memory'].orValue('false')
  - name: port
    expression: string(variables.annotations[?'rtcfg.dvext.io/inject-port'].orValue('9797'))
  - name: folders
    expression: >-
      string(variables.annotations[?'rtcfg.dvext.io/inject-folders'].orValue('/run/configurator')).findAll('[^,\\s]+')
  - name: edits
    expression: string(variables.annotations[?'rtcfg.dvext.io/inject-edits'].orValue('')).findAll('[^,\\s]+')
  # For each edited file, the paths of the app's mounts that hold it.
  - name: editHolders
    expression: >-
      variables.edits.map(edit, variables.appMountPaths.filter(path, (edit + '/').startsWith(path + '/')))
  - name: requests
    expression: >-
      string(variables.annotations[?'rtcfg.dvext.io/inject-requests'].orValue('cpu=5m,memory=16Mi')).findAll('[^,\\s]+')
  - name: limits
    expression: >-
      string(variables.annotations[?'rtcfg.dvext.io/inject-limits'].orValue('memory=64Mi')).findAll('[^,\\s]+')
  - name: ownPaths
    expression: "['/configurator', '/etc/configurator', '/var/lib/configurator']"
  - name: allContainers
    expression: object.spec.?initContainers.orValue([]) + object.spec.containers
  - name: readOnlyVolumes
    expression: >-
      object.spec.?volumes.orValue([])
      .filter(volume, has(volume.configMap) || has(volume.secret) || has(volume.projected) || has(volume.downwardAPI) || has(volume.image))
      .map(volume, volume.name)
  # Why the pod cannot get the sidecar, or else empty.
  - name: refusal
    expression: >-
      variables.configMap == 'true' || !variables.configMap.matches('^[a-z0-9][a-z0-9.-]*$')
      ? "the label's value must be the name of the ConfigMap that holds the service config"
      : variables.appIndex < 0
      ? 'the pod has no container ' + string(variables.appName) + '; name the app with rtcfg.dvext.io/inject-container'
      : !(variables.runFrom in ['app', 'configurator'])
      ? 'rtcfg.dvext.io/inject-run-from must be app or configurator'
      : !(variables.shareProcesses in ['true', 'false'])
      ? 'rtcfg.dvext.io/inject-share-processes must be true or false'
      : !(variables.inMemory in ['true', 'false'])
      ? 'rtcfg.dvext.io/inject-in-memory must be true or false'
      : !variables.port.matches('^[1-9][0-9]{0,4}$') || int(variables.port) > 65535
      ? 'rtcfg.dvext.io/inject-port must be from 1 to 65535'
      : variables.folders.exists(folder, !folder.matches('^(/[^/]+)+$') || folder in variables.ownPaths)
      ? "rtcfg.dvext.io/inject-folders must be absolute paths with no slash at the end, and none of the sidecar's own"
      : variables.editHolders.exists(holders, size(holders) == 0)
      ? "a file of rtcfg.dvext.io/inject-edits is on none of the app's mounts; name its folder in rtcfg.dvext.io/inject-folders instead"
      : (variables.requests + variables.limits).exists(pair,
        !pair.matches('^(cpu|memory|ephemeral-storage)=[^=]+$') || !isQuantity(pair.split('=')[1]))
      ? 'rtcfg.dvext.io/inject-requests and inject-limits must be written as cpu=5m,memory=16Mi'
      : object.spec.?os.?name.orValue('') == 'windows'
      ? 'the sidecar runs only on Linux'
      : variables.shareProcesses == 'true' && object.spec.?hostPID.orValue(false)
      ? "with hostPID the sidecar could mistake any process on the node for the app; remove hostPID, or set rtcfg.dvext.io/inject-share-processes to false"
      : variables.allContainers.exists(container, container.name.matches('^configurator(-install|-seed|-copy)?$'))
      ? 'the container name configurator, configurator-install, configurator-seed or configurator-copy is taken'
      : object.spec.?volumes.orValue([]).exists(volume, volume.name.matches('^configurator-(binary|config|copies|journal|token|shared-[0-9]+)$'))
      ? 'a volume has a name that the sidecar needs: configurator-binary, -config, -copies, -journal, -token or -shared-N'
      : variables.allContainers.exists(container,
        container.?ports.orValue([]).exists(port, port.containerPort == int(variables.port) && port.?protocol.orValue('TCP') == 'TCP'))
      ? 'the port ' + variables.port + ' is taken; choose another with rtcfg.dvext.io/inject-port'
      : variables.appMountPaths.exists(path, path in variables.ownPaths)
      ? 'the app mounts a path that the sidecar needs: ' + variables.ownPaths.join(', ')
      : variables.appMounts.exists(index, mount, variables.appMountPaths[index] in variables.folders && mount.name in variables.readOnlyVolumes)
      ? 'a folder of rtcfg.dvext.io/inject-folders is on a volume that cannot be written; to edit a file there, name it in rtcfg.dvext.io/inject-edits'
      : ''
{{- end }}

{{- /* Under `helm upgrade --reuse-values` the stored values may lack this key. */}}
{{- if (.Values.injection).enabled }}
{{- $kubernetes := .Capabilities.KubeVersion.Version }}
{{- if semverCompare "<1.34.0-0" $kubernetes }}
{{- fail "injection needs MutatingAdmissionPolicy, from Kubernetes 1.34 on; use `configurator inject` instead" }}
{{- end }}
{{- $apiVersion := ternary "v1beta1" "v1" (semverCompare "<1.36.0-0" $kubernetes) }}
---
apiVersion: admissionregistration.k8s.io/{{ $apiVersion }}
kind: MutatingAdmissionPolicy
metadata:
  name: configurator-inject
  labels: {app.kubernetes.io/name: configurator}
spec:
  reinvocationPolicy: Never
  {{- include "configurator.injection.common" . | nindent 2 }}
    - name: app
      expression: object.spec.containers[variables.appIndex]
    - name: appPath
      expression: "'/spec/containers/' + string(variables.appIndex)"
    - name: fromApp
      expression: variables.runFrom == 'app'
    - name: image
      expression: >-
        variables.annotations[?'rtcfg.dvext.io/inject-image']
        .orValue({{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }})
    - name: startsSharing
      expression: variables.shareProcesses == 'true' && !object.spec.?shareProcessNamespace.orValue(false)
    - name: tokenPath
      expression: "'/var/run/secrets/kubernetes.io/serviceaccount'"
    - name: newMounts
      expression: >-
        variables.folders
        .transformList(index, folder, variables.folders.indexOf(folder) == index && !(folder in variables.appMountPaths), folder)
        .transformList(index, folder, {'name': 'configurator-shared-' + string(index), 'mountPath': string(folder)})
    # Those that may cover files of the image which the app sees so far.
    - name: seededMounts
      expression: >-
        variables.newMounts.filter(mount,
          !('configurator' in string(mount.mountPath).split('/')) &&
          !variables.appMountPaths.exists(path, string(mount.mountPath).startsWith(string(path) + '/')))
    - name: seeds
      expression: size(variables.seededMounts) > 0
    - name: installs
      expression: variables.fromApp || variables.seeds
    # The indexes of the app's mounts that the sidecar gets too.
    - name: inheritedMounts
      expression: variables.appMountPaths.transformList(index, path, path != variables.tokenPath, index)
    - name: lockedVolumes
      expression: >-
        variables.readOnlyVolumes + object.spec.?volumes.orValue([]).filter(volume,
          volume.?persistentVolumeClaim.?readOnly.orValue(false) || volume.?csi.?readOnly.orValue(false) ||
          volume.?nfs.?readOnly.orValue(false)
        ).map(volume, volume.name)
    # The indexes of the app's mounts that are the innermost of an edited file.
    - name: editedMounts
      expression: >-
        variables.appMountPaths.transformList(index, path,
          variables.editHolders.exists(holders, path in holders && holders.all(other, size(other) <= size(path))), index)
    # Those of them that are replaced by a copy. The mount itself moves to the end of the list.
    - name: replacedMounts
      expression: >-
        variables.editedMounts.filter(index,
          !(variables.appMountPaths[index] in variables.folders) &&
          (variables.appMounts[index].?readOnly.orValue(false) || variables.appMounts[index].name in variables.lockedVolumes))
    - name: copies
      expression: size(variables.replacedMounts) > 0
    - name: movedMountPaths
      expression: >-
        variables.replacedMounts.transformList(number, index,
          variables.appPath + '/volumeMounts/' + string(size(variables.appMounts) + number))
    - name: editsSecret
      expression: >-
        object.spec.?volumes.orValue([]).exists(volume,
          (has(volume.secret) || has(volume.projected) || has(volume.csi)) &&
          variables.editedMounts.exists(index, variables.appMounts[index].name == volume.name))
    - name: emptyDirs
      expression: >-
        ['configurator-journal'] + (variables.installs ? ['configurator-binary'] : []) +
        variables.newMounts.map(mount, string(mount.name)) + (variables.copies ? ['configurator-copies'] : [])
    # CEL wants the values of a map to have one type, hence dyn().
    - name: volumes
      expression: >-
        [
          {'name': dyn('configurator-config'), 'configMap': dyn({'name': dyn(variables.configMap), 'optional': dyn(true)})},
          {'name': dyn('configurator-token'), 'projected': dyn({'sources': [
            dyn({'serviceAccountToken': {'path': 'token'}}),
            dyn({'configMap': {'name': dyn('kube-root-ca.crt'), 'items': dyn([{'key': 'ca.crt', 'path': 'ca.crt'}])}}),
            dyn({'downwardAPI': {'items': [{'path': dyn('namespace'), 'fieldRef': dyn({'fieldPath': 'metadata.namespace'})}]}})
          ]})}
        ] + variables.emptyDirs.map(name, {
          'name': dyn(name),
          'emptyDir': dyn(
            name == 'configurator-copies' || ((variables.inMemory == 'true' || variables.editsSecret) && name != 'configurator-binary')
            ? {'medium': 'Memory'} : {})
        })
    - name: resources
      expression: >-
        {
          'requests': variables.requests.transformMapEntry(index, pair, {pair.split('=')[0]: pair.split('=')[1]}),
          'limits': variables.limits.transformMapEntry(index, pair, {pair.split('=')[0]: pair.split('=')[1]})
        }
    - name: installer
      expression: >-
        {
          'name': dyn('configurator-install'),
          'image': dyn(variables.image),
          'imagePullPolicy': dyn({{ quote .Values.image.pullPolicy }}),
          'args': dyn(['install', '/configurator']),
          'resources': dyn(variables.resources),
          'volumeMounts': dyn([{'name': 'configurator-binary', 'mountPath': '/configurator'}])
        }
    - name: binaryMount
      expression: "{'name': dyn('configurator-binary'), 'mountPath': dyn('/configurator'), 'readOnly': dyn(true)}"
    - name: seeder
      expression: >-
        {
          'name': dyn('configurator-seed'),
          'args': dyn(['seed', '--into=/configurator-seed'] + variables.seededMounts.map(mount, string(mount.mountPath))),
          'resources': dyn(variables.resources),
          'volumeMounts': dyn([dyn(variables.binaryMount)] + variables.seededMounts.map(mount,
            dyn({'name': string(mount.name), 'mountPath': '/configurator-seed' + string(mount.mountPath)})))
        }
    - name: ownMounts
      expression: >-
        [
          dyn({'name': 'configurator-config', 'mountPath': '/etc/configurator'}),
          dyn({'name': 'configurator-journal', 'mountPath': '/var/lib/configurator'}),
          dyn({'name': 'configurator-token', 'mountPath': variables.tokenPath})
        ] + (variables.fromApp ? [dyn(variables.binaryMount)] : [])
    - name: sidecar
      expression: >-
        {
          'name': dyn('configurator'),
          'image': dyn(variables.image),
          'imagePullPolicy': dyn({{ quote .Values.image.pullPolicy }}),
          'restartPolicy': dyn('Always'),
          'args': dyn(['run', '--config=/etc/configurator', '--wait-for-config', '--listen=:' + variables.port] +
            variables.replacedMounts.transformList(number, index,
              '--copy=/configurator-base/' + string(number) + '=' + string(variables.appMountPaths[index]))),
          'env': dyn([
            {'name': dyn('POD_NAME'), 'valueFrom': dyn({'fieldRef': {'fieldPath': 'metadata.name'}})},
            {'name': dyn('POD_NAMESPACE'), 'valueFrom': dyn({'fieldRef': {'fieldPath': 'metadata.namespace'}})}
          ]),
          'ports': dyn([{'name': dyn('configurator'), 'containerPort': dyn(int(variables.port))}]),
          'startupProbe': dyn({
            'httpGet': dyn({'path': dyn('/readyz'), 'port': dyn(int(variables.port))}),
            'periodSeconds': dyn(1),
            'failureThreshold': dyn(600)
          }),
          'resources': dyn(variables.resources),
          'volumeMounts': dyn(variables.ownMounts)
        }
    - name: newContainers
      expression: >-
        (variables.installs ? [dyn(variables.installer)] : []) + (variables.seeds ? [dyn(variables.seeder)] : []) +
        [dyn(variables.sidecar)]
    - name: newContainerPaths
      expression: >-
        variables.newContainers.transformList(index, container,
          '/spec/initContainers/' + string(size(object.spec.?initContainers.orValue([])) + index))
    - name: sidecarPath
      expression: variables.newContainerPaths[size(variables.newContainers) - 1]
    - name: fromAppPaths
      expression: "(variables.seeds ? [variables.newContainerPaths[1]] : []) + (variables.fromApp ? [variables.sidecarPath] : [])"
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          variables.refusal != '' ? [] :

          // A patch can add only to what exists.
          (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
          (has(object.spec.initContainers) ? [] : [JSONPatch{op: 'add', path: '/spec/initContainers', value: []}]) +
          (has(object.spec.volumes) ? [] : [JSONPatch{op: 'add', path: '/spec/volumes', value: []}]) +
          (has(variables.app.volumeMounts) ? [] : [JSONPatch{op: 'add', path: variables.appPath + '/volumeMounts', value: []}]) +

          // The pod.
          [JSONPatch{
            op: 'add', path: '/metadata/annotations/rtcfg.dvext.io~1injected',
            value: variables.startsSharing ? 'sidecar,shareProcessNamespace' : 'sidecar'
          }] +
          (variables.startsSharing ? [JSONPatch{op: 'add', path: '/spec/shareProcessNamespace', value: true}] : []) +
          variables.volumes.map(volume, JSONPatch{op: 'add', path: '/spec/volumes/-', value: volume}) +

          // The copies that take the place of read-only mounts.
          variables.replacedMounts.map(index, JSONPatch{
            op: 'copy', from: variables.appPath + '/volumeMounts/' + string(index), path: variables.appPath + '/volumeMounts/-'
          }) +
          variables.movedMountPaths.transformList(number, path,
            JSONPatch{op: 'replace', path: path + '/mountPath', value: '/configurator-base/' + string(number)}) +
          variables.replacedMounts.transformList(number, index, JSONPatch{
            op: 'replace', path: variables.appPath + '/volumeMounts/' + string(index),
            value: {'name': 'configurator-copies', 'mountPath': string(variables.appMounts[index].mountPath), 'subPath': string(number)}
          }) +

          // The new containers.
          variables.newContainers.map(container, JSONPatch{op: 'add', path: '/spec/initContainers/-', value: container}) +
          variables.fromAppPaths.map(path, JSONPatch{op: 'copy', from: variables.appPath + '/image', path: path + '/image'}) +
          variables.fromAppPaths.map(path,
            JSONPatch{op: 'copy', from: variables.appPath + '/imagePullPolicy', path: path + '/imagePullPolicy'}) +
          variables.fromAppPaths.map(path, JSONPatch{op: 'add', path: path + '/command', value: ['/configurator/configurator']}) +

          // The app's security context, variables and mounts.
          (!has(variables.app.securityContext) ? [] : variables.newContainerPaths.map(path,
            JSONPatch{op: 'copy', from: variables.appPath + '/securityContext', path: path + '/securityContext'})) +
          variables.app.?env.orValue([]).transformList(index, variable,
            !(variable.name in ['POD_NAME', 'POD_NAMESPACE', 'KUBECONFIG']),
            JSONPatch{op: 'copy', from: variables.appPath + '/env/' + string(index), path: variables.sidecarPath + '/env/-'}) +
          (!has(variables.app.envFrom) ? [] : [
            JSONPatch{op: 'copy', from: variables.appPath + '/envFrom', path: variables.sidecarPath + '/envFrom'}
          ]) +
          variables.inheritedMounts.map(index, JSONPatch{
            op: 'copy', from: variables.appPath + '/volumeMounts/' + string(index), path: variables.sidecarPath + '/volumeMounts/-'
          }) +
          variables.movedMountPaths.map(path, JSONPatch{op: 'copy', from: path, path: variables.sidecarPath + '/volumeMounts/-'}) +
          // The sidecar has its mounts of the copies by now, and those stay writable.
          variables.replacedMounts.map(index,
            JSONPatch{op: 'add', path: variables.appPath + '/volumeMounts/' + string(index) + '/readOnly', value: true}) +

          // The shared folders: the sidecar may write to those that the app has, and both mount the others.
          variables.inheritedMounts.transformList(position, index,
            variables.appMountPaths[index] in variables.folders && has(variables.appMounts[index].readOnly),
            JSONPatch{op: 'remove', path: variables.sidecarPath + '/volumeMounts/' + string(size(variables.ownMounts) + position) + '/readOnly'}) +
          variables.inheritedMounts.transformList(position, index,
            variables.appMountPaths[index] in variables.folders && has(variables.appMounts[index].recursiveReadOnly),
            JSONPatch{op: 'remove', path: variables.sidecarPath + '/volumeMounts/' + string(size(variables.ownMounts) + position) + '/recursiveReadOnly'}) +
          variables.newMounts.map(mount, JSONPatch{op: 'add', path: variables.appPath + '/volumeMounts/-', value: mount}) +
          variables.newMounts.map(mount, JSONPatch{op: 'add', path: variables.sidecarPath + '/volumeMounts/-', value: mount}) +

          // The init container that makes the first copies. It starts as a twin of the sidecar, and comes before it.
          (!variables.copies ? [] : [
            JSONPatch{op: 'copy', from: variables.sidecarPath, path: variables.sidecarPath},
            JSONPatch{op: 'replace', path: variables.sidecarPath + '/name', value: 'configurator-copy'},
            JSONPatch{op: 'replace', path: variables.sidecarPath + '/args', value: ['copy'] +
              variables.replacedMounts.transformList(number, index,
                '/configurator-base/' + string(number) + '=/configurator-copies/' + string(number))},
            JSONPatch{op: 'replace', path: variables.sidecarPath + '/volumeMounts', value:
              (variables.fromApp ? [dyn(variables.binaryMount)] : []) +
              [dyn({'name': 'configurator-copies', 'mountPath': '/configurator-copies'})]},
            JSONPatch{op: 'remove', path: variables.sidecarPath + '/restartPolicy'},
            JSONPatch{op: 'remove', path: variables.sidecarPath + '/ports'},
            JSONPatch{op: 'remove', path: variables.sidecarPath + '/startupProbe'}
          ]) +
          variables.movedMountPaths.map(path, JSONPatch{op: 'copy', from: path, path: variables.sidecarPath + '/volumeMounts/-'})
---
apiVersion: admissionregistration.k8s.io/{{ $apiVersion }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: configurator-inject
  labels: {app.kubernetes.io/name: configurator}
spec:
  policyName: configurator-inject
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: configurator-inject
  labels: {app.kubernetes.io/name: configurator}
spec:
  {{- include "configurator.injection.common" . | nindent 2 }}
  validations:
    - expression: variables.refusal == ''
      messageExpression: "'cannot add the sidecar for the label rtcfg.dvext.io/inject: ' + variables.refusal"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: configurator-inject
  labels: {app.kubernetes.io/name: configurator}
spec:
  policyName: configurator-inject
  validationActions: [Deny]
{{- end }}
