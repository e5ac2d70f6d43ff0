# Made from the chart by `make manifests`.
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: configurator-inject-limit-range
  labels: {app.kubernetes.io/name: configurator}
spec:
  failurePolicy: Ignore
  # It may run before the policy that adds the sidecar.
  reinvocationPolicy: IfNeeded
  paramKind: {apiVersion: v1, kind: LimitRange}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
    # A policy that does not match a pod at first is not run again, so this must hold before the label has had its effect.
    - name: injected
      expression: >-
        object.metadata.?annotations[?'rtcfg.dvext.io/injected'].hasValue() || object.metadata.?labels[?'rtcfg.dvext.io/inject'].hasValue()
    - name: limits-containers
      expression: params.spec.?limits.orValue([]).exists(item, item.type == 'Container')
  variables:
    - name: range
      expression: params.spec.limits.filter(item, item.type == 'Container')[0]
    - name: sidecars
      expression: >-
        object.spec.?initContainers.orValue([]).filter(container,
          container.name == 'configurator' && object.metadata.?annotations[?'rtcfg.dvext.io/injected'].hasValue())
    - name: own
      expression: variables.sidecars[0].?resources.orValue({})
    # With the defaults, which the sidecar may have yet to get. Empty where there is none.
    - name: limits
      expression: >-
        ['cpu', 'memory', 'ephemeral-storage'].transformMapEntry(index, name,
          {name: string(variables.own.?limits[?name].or(variables.range[?'default'][?name]).orValue(''))})
    - name: requests
      expression: >-
        ['cpu', 'memory', 'ephemeral-storage'].transformMapEntry(index, name,
          {name: string(variables.own.?requests[?name].or(variables.range[?'defaultRequest'][?name]).orValue(''))})
    - name: defaulted
      expression: >-
        ['cpu', 'memory', 'ephemeral-storage'].filter(name, !variables.own.?requests[?name].hasValue() ||
          object.metadata.annotations[?'kubernetes.io/limit-ranger'].orValue('')
          .matches(' ' + name + '[^;]* request for init container configurator(;|$)'))
    # The containers' requests must fit into the pod's own, which leave no room for a default.
    - name: pooled
      expression: >-
        variables.defaulted.filter(name,
          object.spec.?resources.?requests[?name].hasValue() || object.spec.?resources.?limits[?name].hasValue())
    # Enough for any recipe, brought under the pod's own limit, and between the LimitRange's minimum and maximum.
    - name: amounts
      expression: >-
        variables.requests.transformMap(name, asked, asked != '',
          [name == 'cpu' ? '100m' : name in variables.defaulted ? '192Mi' : string(variables.own.?limits[?name].orValue(asked))]
          .map(amount, [string(object.spec.?resources.?limits[?name].orValue(amount)), amount])
          .map(both, quantity(both[0]).isLessThan(quantity(both[1])) ? both[0] : both[1])
          .map(amount, [string(variables.range.?min[?name].orValue(amount)), amount])
          .map(both, quantity(both[0]).isGreaterThan(quantity(both[1])) ? both[0] : both[1])
          .map(amount, [string(variables.range.?max[?name].orValue(amount)), amount])
          .map(both, quantity(both[0]).isLessThan(quantity(both[1])) ? both[0] : both[1])[0])
    - name: changes
      expression: >-
        variables.amounts.transformMap(name, amount,
          name in variables.pooled ||
          (name in variables.defaulted && quantity(variables.requests[name]).isGreaterThan(quantity(amount))) ||
          variables.range.?min[?name].optMap(min, quantity(variables.requests[name]).isLessThan(quantity(min))).orValue(false) ||
          variables.range.?max[?name].optMap(max, quantity(variables.limits[name]).isGreaterThan(quantity(max))).orValue(false) ||
          variables.range.?maxLimitRequestRatio[?name].optMap(ratio, variables.limits[name] == '' ||
            quantity(variables.limits[name]).asApproximateFloat() >
            quantity(variables.requests[name]).asApproximateFloat() * quantity(ratio).asApproximateFloat()
          ).orValue(false),
          amount)
    - name: resources
      expression: >-
        {'requests': variables.requests, 'limits': variables.limits}.transformMap(kind, amounts,
          amounts.transformMap(name, amount, name in variables.changes || amount != '',
            kind == 'requests' && name in variables.pooled && !variables.range.?maxLimitRequestRatio[?name].hasValue()
            ? string(variables.range.?min[?name].orValue('0')) : variables.changes[?name].orValue(amount)))
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          size(variables.sidecars) == 0 || size(variables.changes) == 0 ? [] :
          object.spec.initContainers.transformList(index, container,
            container.name.matches('^configurator(-install|-seed|-copy)?$'),
            JSONPatch{op: 'add', path: '/spec/initContainers/' + string(index) + '/resources', value: variables.resources})
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: configurator-inject
  labels: {app.kubernetes.io/name: configurator}
spec:
  reinvocationPolicy: Never
  # A pod without the sidecar is better than no pod.
  failurePolicy: Ignore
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
    - name: metadata
      expression: dyn(object.metadata)
    - name: label
      expression: string(variables.metadata.labels['rtcfg.dvext.io/inject'])
    - name: annotations
      expression: variables.metadata.?annotations.orValue({})
    - name: hasRecipe
      expression: variables.label.startsWith('recipe.')
    - name: recipeNames
      expression: '["envoy","haproxy","jvm","logback","mysql","nginx","pgbouncer","postgresql","prometheus","redis","spring-boot","zap"]'
    # What each recipe needs. A config in a ConfigMap cannot be read here, so the first entry stands for any.
    # CEL wants the values of a map to have one type, hence dyn().
    - name: recipes
      expression: >-
        {
          '': {
            'image': dyn(''), 'settings': dyn({}), 'process': dyn(true), 'commands': dyn(true), 'secrets': dyn(false),
            'mebibytes': dyn(64), 'paths': dyn([]), 'editable': dyn([]), 'placeholders': dyn([]), 'canOffer': dyn(false)
          },
          'envoy': {
            'appUser': dyn(false),
            'canOffer': dyn(false),
            'commands': dyn(true),
            'config': dyn("recipe: envoy\n"),
            'editable': dyn([]),
            'image': dyn("^(.*/)?(envoy(-alpine|-contrib|-distroless)*)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"max_ttl":"DURATION","port":"PORT"}),
          },
          'haproxy': {
            'appUser': dyn(true),
            'canOffer': dyn(false),
            'commands': dyn(true),
            'config': dyn("recipe: haproxy\n"),
            'editable': dyn(["/haproxy(/conf(\\.d)?)?$|\\.cfg$"]),
            'image': dyn("^(.*/)?(haproxy(-alpine|-debian|-ubuntu)?(-quic)?)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([{"path":"/run/configurator/haproxy.cfg","use":"file"}]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"config":"PATH","folder":"/run/configurator","max_ttl":"DURATION"}),
          },
          'jvm': {
            'appUser': dyn(false),
            'canOffer': dyn(false),
            'commands': dyn(true),
            'config': dyn("recipe: jvm\n"),
            'editable': dyn([]),
            'image': dyn(""),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"command":"NAME","max_ttl":"DURATION"}),
          },
          'logback': {
            'appUser': dyn(true),
            'canOffer': dyn(false),
            'commands': dyn(false),
            'config': dyn("recipe: logback\n"),
            'editable': dyn([]),
            'image': dyn(""),
            'mebibytes': dyn(64),
            'paths': dyn([{"path":"/run/configurator/logback.xml","use":"file"}]),
            'placeholders': dyn([]),
            'process': dyn(false),
            'secrets': dyn(false),
            'settings': dyn({"folder":"/run/configurator","max_ttl":"DURATION"}),
          },
          'mysql': {
            'appUser': dyn(false),
            'canOffer': dyn(true),
            'commands': dyn(true),
            'config': dyn("recipe: mysql\n"),
            'editable': dyn([]),
            'image': dyn("^(.*/)?(mysql(-server)?|mysql/community-server|mariadb(-galera)?|percona(-server|-server-mysql|-xtradb-cluster)?)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"host":"NAME","max_ttl":"DURATION","password_env":"VARIABLE","password_file":"PATH","port":"PORT","tls":"true|false","user":"NAME"}),
          },
          'nginx': {
            'appUser': dyn(true),
            'canOffer': dyn(false),
            'commands': dyn(true),
            'config': dyn("recipe: nginx\n"),
            'editable': dyn(["^/etc/nginx(/|$)|/nginx/conf(/|$)|nginx[^/]*[.]conf$"]),
            'image': dyn("^(.*/)?(nginx(-unprivileged)?|openresty)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([{"path":"/run/configurator/http.conf","use":"file"},{"path":"/run/configurator/server.conf","use":"file"},{"path":"/run/configurator/revision","use":"file"}]),
            'placeholders': dyn(["/etc/nginx/conf.d/configurator-placeholder.conf"]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"config":"PATH","folder":"/run/configurator","max_ttl":"DURATION","port":"PORT"}),
          },
          'pgbouncer': {
            'appUser': dyn(true),
            'canOffer': dyn(true),
            'commands': dyn(true),
            'config': dyn("recipe: pgbouncer\n"),
            'editable': dyn([]),
            'image': dyn("^(.*/)?(pgbouncer(-docker)?)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([{"path":"/etc/pgbouncer/pgbouncer.ini","use":"edit"}]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"config":"/etc/pgbouncer/pgbouncer.ini","host":"NAME","max_ttl":"DURATION","password_env":"VARIABLE","password_file":"PATH","port":"PORT","tls":"true|false","user":"NAME"}),
          },
          'postgresql': {
            'appUser': dyn(false),
            'canOffer': dyn(true),
            'commands': dyn(true),
            'config': dyn("recipe: postgresql\n"),
            'editable': dyn([]),
            'image': dyn("^(.*/)?(postgres(ql)?|postgresql-repmgr|postgis|pgvector|timescaledb(-ha)?|percona-distribution-postgresql|harbor-db)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"database":"NAME","host":"NAME","journal":"PATH","max_ttl":"DURATION","password_env":"VARIABLE","password_file":"PATH","port":"PORT","tls":"true|false","user":"NAME"}),
          },
          'prometheus': {
            'appUser': dyn(true),
            'canOffer': dyn(false),
            'commands': dyn(true),
            'config': dyn("recipe: prometheus\n"),
            'editable': dyn(["^/etc/prometheus$|/prometheus\\.ya?ml$"]),
            'image': dyn("^(.*/)?(prometheus)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(192),
            'paths': dyn([{"path":"/run/configurator/rules","use":"folder"}]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"config":"PATH","folder":"/run/configurator/rules","port":"PORT","selector":"prometheus_rule=1"}),
          },
          'redis': {
            'appUser': dyn(false),
            'canOffer': dyn(true),
            'commands': dyn(true),
            'config': dyn("recipe: redis\n"),
            'editable': dyn([]),
            'image': dyn("^(.*/)?(redis(-cluster|-photon|-stack|-stack-server)?|valkey(-bundle|-cluster|-photon)?)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"max_ttl":"DURATION","password_env":"VARIABLE","password_file":"PATH","port":"PORT","tls":"true|false","user":"NAME"}),
          },
          'spring-boot': {
            'appUser': dyn(false),
            'canOffer': dyn(false),
            'commands': dyn(false),
            'config': dyn("recipe: spring-boot\n"),
            'editable': dyn([]),
            'image': dyn(""),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"max_ttl":"DURATION","path":"/actuator/loggers","port":"8080"}),
          },
          'zap': {
            'appUser': dyn(false),
            'canOffer': dyn(false),
            'commands': dyn(false),
            'config': dyn("recipe: zap\n"),
            'editable': dyn([]),
            'image': dyn(""),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(false),
            'secrets': dyn(false),
            'settings': dyn({"max_ttl":"DURATION","path":"/log/level","port":"8080"}),
          },
        }
    - name: recipe
      expression: "variables.recipes[variables.hasRecipe ? variables.label.substring(size('recipe.')) : '']"
    # KEY=VALUE, between commas or else on lines of their own.
    - name: withPairs
      expression: >-
        [string(variables.annotations[?'rtcfg.dvext.io/inject-with'].orValue(''))]
        .map(text, text.contains('\n') ? text.findAll('\\S([^\\n]*\\S)?') : text.findAll('[^,\\s]+'))[0]
    - name: withKeys
      expression: variables.withPairs.map(pair, pair.split('=', 2)[0])
    - name: withValues
      expression: variables.withPairs.map(pair, pair.split('=', 2)[1])
    - name: offer
      expression: string(variables.annotations[?'rtcfg.dvext.io/inject-offer'].orValue('')).findAll('[^,\\s]+')
    - name: namedPort
      expression: string(variables.annotations[?'rtcfg.dvext.io/inject-port'].orValue(''))
    - name: namedFolders
      expression: >-
        string(variables.annotations[?'rtcfg.dvext.io/inject-folders'].orValue(variables.hasRecipe ? '' : '/run/configurator'))
        .findAll('[^,\\s]+')
    - name: namedEdits
      expression: string(variables.annotations[?'rtcfg.dvext.io/inject-edits'].orValue('')).findAll('[^,\\s]+')
    - name: namedRequests
      expression: string(variables.annotations[?'rtcfg.dvext.io/inject-requests'].orValue('')).findAll('[^,\\s]+')
    - name: namedLimits
      expression: string(variables.annotations[?'rtcfg.dvext.io/inject-limits'].orValue('')).findAll('[^,\\s]+')
    - name: ownPaths
      expression: "['/configurator', '/etc/configurator', '/var/lib/configurator', '/configurator-pod']"
    # What is wrong with the label or an annotation, whatever the pod is like. Empty if nothing is.
    - name: mistake
      expression: >-
        variables.hasRecipe && !(variables.label.substring(size('recipe.')) in variables.recipeNames)
        ? variables.label + ' is not a recipe that can be injected; those are ' + variables.recipeNames.join(', ')
        : variables.label == 'true' || !variables.label.matches('^[a-z0-9][a-z0-9.-]*$')
        ? "the label's value must be the name of the ConfigMap that holds the service config, or recipe.NAME, such as recipe.redis"
        : size(variables.withPairs) > 0 && !variables.hasRecipe
        ? 'rtcfg.dvext.io/inject-with needs a label such as recipe.redis; a config in a ConfigMap has `with` for that'
        : variables.withPairs.exists(index, pair, !pair.matches('^[a-z_]+=[ -~]+$') || variables.withKeys.indexOf(variables.withKeys[index]) != index)
        ? 'rtcfg.dvext.io/inject-with must be written as port=6380,tls=true, with each key once'
        : variables.withKeys.exists(key, !(key in variables.recipe.settings))
        ? 'rtcfg.dvext.io/inject-with names a setting that the recipe lacks; it has ' + variables.recipe.settings.map(key, string(key)).join(', ')
        : variables.withKeys.exists(index, key,
          string(variables.recipe.settings[key]).matches('^(/|PATH$)') && !variables.withValues[index].matches('^/[A-Za-z0-9/_.-]*$'))
        ? 'a path in rtcfg.dvext.io/inject-with must start with / and have only letters, digits and /_.-'
        : size(variables.offer) > 0 && !variables.recipe.canOffer
        ? 'rtcfg.dvext.io/inject-offer is for the recipes ' + variables.recipeNames.filter(name, variables.recipes[name].canOffer).join(', ') +
          '; a config in a ConfigMap has `offer` for that'
        : variables.offer.exists(word, !word.matches('^[A-Za-z0-9_*][A-Za-z0-9_.*-]{0,127}$') || word in ['true', 'false'])
        ? 'rtcfg.dvext.io/inject-offer must be all, or names and patterns such as work_mem,log_*'
        : !(variables.annotations[?'rtcfg.dvext.io/inject-run-from'].orValue('app') in ['app', 'configurator'])
        ? 'rtcfg.dvext.io/inject-run-from must be app or configurator'
        : !(variables.annotations[?'rtcfg.dvext.io/inject-share-processes'].orValue('true') in ['true', 'false'])
        ? 'rtcfg.dvext.io/inject-share-processes must be true or false'
        : !(variables.annotations[?'rtcfg.dvext.io/inject-in-memory'].orValue('true') in ['true', 'false'])
        ? 'rtcfg.dvext.io/inject-in-memory must be true or false'
        : variables.namedPort != '' && (!variables.namedPort.matches('^[1-9][0-9]{0,4}$') || int(variables.namedPort) > 65535)
        ? 'rtcfg.dvext.io/inject-port must be from 1 to 65535'
        : (variables.namedFolders + variables.namedEdits).exists(path, !path.matches('^(/[^/]+)+$') || path in variables.ownPaths)
        ? "rtcfg.dvext.io/inject-folders and inject-edits must be absolute paths with no slash at the end, and none of the sidecar's own"
        : (variables.namedRequests + variables.namedLimits).exists(pair,
          !pair.matches('^(cpu|memory|ephemeral-storage)=[^=]+$') || !isQuantity(pair.split('=')[1]))
        ? 'rtcfg.dvext.io/inject-requests and inject-limits must be written as cpu=5m,memory=16Mi'
        : variables.namedLimits.exists(pair, pair.startsWith('memory=') && quantity(pair.split('=')[1]).isLessThan(quantity('8Mi')))
        ? 'the memory in rtcfg.dvext.io/inject-limits must be at least 8Mi, such as memory=64Mi'
        : variables.namedRequests.exists(asked, variables.namedLimits.exists(limit,
          asked.split('=')[0] == limit.split('=')[0] && quantity(limit.split('=')[1]).isLessThan(quantity(asked.split('=')[1]))))
        ? 'a request in rtcfg.dvext.io/inject-requests is over its limit in inject-limits'
        : ''
    # The app's container (choice.rs and java.rs). Each of three rules narrows the choice, unless it would leave none.
    - name: defaultName
      expression: variables.annotations[?'kubectl.kubernetes.io/default-container'].orValue('')
    - name: candidates
      expression: >-
        [object.spec.containers.filter(container, !container.name.contains('sentinel') && (
          variables.label != 'recipe.jvm' ? variables.recipe.image != '' && container.?image.orValue('').matches(variables.recipe.image)
          : container.?image.orValue('').matches("^(.*/)?(openjdk(-[0-9]+)?(-runtime)?|openjdk/jdk|eclipse-temurin|amazoncorretto|sapmachine|zulu-openjdk(-[a-z]+)?|liberica-(openjdk|openjre|runtime)-[a-z-]+|java([0-9]+(-debian[0-9]+)?)?|jre|jdk|tomcat|tomee|jetty|wildfly|keycloak|kafka|cp-kafka(-connect)?|zookeeper|cassandra|elasticsearch|opensearch|solr|trino)(-fips)?(:[^/]*)?(@[^/]*)?$") ||
          (container.?command.orValue([]) + container.?args.orValue([])).map(word, string(word)).join(' ').matches("(^|[\\s/;\u0026])java\\s+[-@$]") ||
          container.?env.orValue([]).exists(variable, variable.name.matches("^(JAVA_TOOL_OPTIONS|JDK_JAVA_OPTIONS|JAVA_OPTS|JAVA_OPTIONS|JVM_OPTS|CATALINA_OPTS|SPRING_PROFILES_ACTIVE)$"))))]
        .map(left, [left.filter(container, container.name == variables.defaultName), left])
        .map(both, size(both[0]) > 0 ? both[0] : both[1])
        .map(left, [left.filter(container, container.name.matches(variables.recipe.image)), left])
        .map(both, size(both[0]) > 0 ? both[0] : both[1])
        .map(left, [left.filter(container, size(container.?ports.orValue([])) > 0), left])
        .map(both, size(both[0]) > 0 ? both[0] : both[1])[0]
        .map(container, string(container.name))
    - name: appName
      expression: >-
        string(variables.annotations[?'rtcfg.dvext.io/inject-container'].orValue(
          size(variables.candidates) > 0 ? variables.candidates[0]
          : variables.defaultName != '' ? variables.defaultName : object.spec.containers[0].name))
    - name: appIndex
      expression: object.spec.containers.map(container, string(container.name)).indexOf(variables.appName)
    - name: app
      expression: object.spec.containers[variables.appIndex]
    - name: appPath
      expression: "'/spec/containers/' + string(variables.appIndex)"
    - name: allContainers
      expression: object.spec.?initContainers.orValue([]) + object.spec.containers
    # Its mounts (workload.rs). Each of these lists has an entry for each mount.
    - name: appMounts
      expression: variables.app.?volumeMounts.orValue([])
    - name: appMountPaths
      expression: variables.appMounts.map(mount, '/' + string(mount.mountPath).findAll('[^/]+').join('/'))
    - name: appVolumes
      expression: >-
        variables.appMounts.map(mount, (object.spec.?volumes.orValue([]).filter(volume, volume.name == mount.name) + [dyn({})])[0])
    - name: isFilledByKubelet
      expression: >-
        variables.appVolumes.map(volume,
          has(volume.configMap) || has(volume.secret) || has(volume.projected) || has(volume.downwardAPI) || has(volume.image))
    - name: isReadOnly
      expression: >-
        variables.appVolumes.transformList(index, volume,
          variables.isFilledByKubelet[index] || variables.appMounts[index].?readOnly.orValue(false) ||
          volume.?persistentVolumeClaim.?readOnly.orValue(false) || volume.?csi.?readOnly.orValue(false) ||
          volume.?nfs.?readOnly.orValue(false))
    - name: endsWithPod
      expression: >-
        variables.appVolumes.transformList(index, volume,
          variables.isFilledByKubelet[index] || has(volume.emptyDir) || has(volume.ephemeral))
    - name: mayHoldSecrets
      expression: variables.appVolumes.map(volume, has(volume.secret) || has(volume.projected) || has(volume.csi))
    # The recipe's settings, with the file that PgBouncer is given (recipe_use.rs).
    - name: commandLine
      expression: (variables.app.?command.orValue([]) + variables.app.?args.orValue([])).map(word, string(word)).join(' ')
    - name: foundConfig
      expression: >-
        variables.label != 'recipe.pgbouncer' || 'config' in variables.withKeys ? [] : (
          variables.commandLine.findAll('\\S+').filter(word, word.startsWith('/') && word.endsWith('.ini')) +
          variables.appMountPaths.filter(path, path.endsWith('/pgbouncer.ini'))
        ).transformList(index, path, index == 0 && path != variables.recipe.settings.config && path.matches('^[A-Za-z0-9/_.-]+$'), path)
    - name: settingKeys
      expression: variables.withKeys + variables.foundConfig.map(path, 'config')
    - name: settingValues
      expression: variables.withValues + variables.foundConfig
    # Where the config's paths go (folders.rs). A setting such as `folder` moves those below its default.
    - name: movedPaths
      expression: >-
        variables.settingKeys.transformList(index, key,
          string(variables.recipe.settings[key]).startsWith('/'), [string(variables.recipe.settings[key]), variables.settingValues[index]])
    - name: paths
      expression: >-
        variables.recipe.paths.map(item, string(item.path)).map(path,
          (variables.movedPaths.filter(move, (path + '/').startsWith(move[0] + '/')).map(move, move[1] + path.substring(size(move[0]))) + [path])[0]
        ).map(path, '/' + path.findAll('[^/]+').filter(part, part != '.').join('/')) + variables.namedEdits
    - name: uses
      expression: variables.recipe.paths.map(item, string(item.use)) + variables.namedEdits.map(path, 'edit')
    # For each path, the index of the innermost mount that holds it, or -1.
    - name: holders
      expression: >-
        variables.paths.map(path, (variables.appMountPaths.transformList(index, mount,
          (path + '/').startsWith(mount + '/') &&
          !variables.appMountPaths.exists(inner, inner.startsWith(mount + '/') && (path + '/').startsWith(inner + '/')),
          index) + [-1])[0])
    # For each path, the folder at which a new volume would be mounted.
    - name: pathFolders
      expression: >-
        variables.paths.transformList(index, path,
          (path + '/').startsWith('/run/configurator/') ? '/run/configurator'
          : variables.uses[index] in ['folder', 'journal', 'source'] ? path
          : path.lastIndexOf('/') == 0 ? '/' : path.substring(0, path.lastIndexOf('/')))
    - name: isEmptyInImage
      expression: >-
        variables.pathFolders.map(folder,
          folder.matches("/configurator(/|$)") || folder.matches("^/(run|var/run|tmp|dev/shm)/"))
    # As --copy-from-image. Here the copy is always of the image that the pod runs.
    - name: copiesFromImage
      expression: >-
        size(variables.namedFolders) > 0 || variables.uses.exists(index, use,
          use in ['edit', 'base', 'folder', 'socket'] && variables.holders[index] < 0 && !variables.isEmptyInImage[index])
    - name: places
      expression: >-
        variables.uses.transformList(index, use, [variables.holders[index]].map(holder,
          use in ['source', 'base'] || variables.ownPaths.exists(own, (variables.paths[index] + '/').startsWith(own + '/')) ? 'none'
          : holder >= 0 ? (
            use == 'edit' && variables.isReadOnly[holder] ? 'copy'
            : !variables.isFilledByKubelet[holder] ? 'appMount'
            : (variables.appMountPaths[holder] + '/').startsWith(variables.pathFolders[index] + '/') ? 'readOnly'
            : 'newVolume')
          : use == 'journal' ? 'none'
          : variables.pathFolders[index] in ["/","/bin","/dev","/etc","/lib","/proc","/run","/sbin","/sys","/usr","/usr/local","/var","/var/lib","/var/run"] ? (use == 'file' ? 'singleFile' : 'systemFolder')
          : use == 'file' && !variables.copiesFromImage && !variables.isEmptyInImage[index] ? 'singleFile'
          : 'newVolume')[0])
    - name: newFolders
      expression: >-
        variables.namedFolders.filter(folder, !(folder in variables.appMountPaths)) +
        variables.pathFolders.transformList(index, folder, variables.places[index] == 'newVolume', folder) +
        ['/tmp'].filter(folder, variables.label == 'recipe.jvm' && !(folder in variables.appMountPaths) &&
          variables.app.?securityContext.?readOnlyRootFilesystem.orValue(false))
    # The paths of the app's mounts that the sidecar writes to.
    - name: writtenMounts
      expression: >-
        variables.namedFolders.filter(folder, folder in variables.appMountPaths) +
        variables.holders.transformList(index, holder, variables.places[index] == 'appMount', variables.appMountPaths[holder])
    - name: newMounts
      expression: >-
        variables.newFolders
        .transformList(index, folder,
          variables.newFolders.indexOf(folder) == index && !variables.newFolders.exists(outer, folder.startsWith(outer + '/')), folder)
        .transformList(index, folder, {'name': 'configurator-shared-' + string(index), 'mountPath': string(folder)})
    # Those that may cover files of the image which the app sees so far.
    - name: seededMounts
      expression: >-
        variables.newMounts.filter(mount,
          variables.copiesFromImage && !string(mount.mountPath).matches("/configurator(/|$)") &&
          !variables.appMountPaths.exists(path, string(mount.mountPath).startsWith(string(path) + '/')))
    - name: seeds
      expression: size(variables.seededMounts) > 0
    - name: appUser
      expression: variables.app.?securityContext.?runAsUser.or(object.spec.?securityContext.?runAsUser).orValue(-1)
    - name: isImageLocked
      expression: >-
        variables.appUser > 0 || variables.app.?securityContext.?readOnlyRootFilesystem.orValue(false) ||
        variables.app.?securityContext.?runAsNonRoot.or(object.spec.?securityContext.?runAsNonRoot).orValue(false)
    - name: singleFiles
      expression: >-
        variables.paths.transformList(index, path,
          variables.places[index] == 'singleFile' && !variables.newFolders.exists(folder, path.startsWith(folder + '/')), path) +
        variables.recipe.placeholders.map(path, string(path)).filter(path,
          variables.isImageLocked && !variables.appMountPaths.exists(mount, (path + '/').startsWith(mount + '/')))
    - name: addedAppMounts
      expression: >-
        variables.newMounts + variables.singleFiles.transformList(number, path,
          {'name': 'configurator-copies', 'mountPath': string(path), 'subPath': 'file-' + string(number)})
    # The read-only mounts that are replaced by a copy (copies.rs and editable.rs).
    - name: namedPaths
      expression: variables.commandLine.findAll('[A-Za-z0-9_./-]+').filter(word, word.startsWith('/'))
    - name: mayHoldConfig
      expression: >-
        variables.appMountPaths.transformList(index, path,
          path.matches("[.](conf|cfg|cnf|ini|ya?ml|toml|json|xml|properties)$") ||
          ![path, string(variables.appMounts[index].name)].exists(name, name.matches("(^|[/_.-])(certs?|certificates?|tls|ssl|pki|secrets?|serviceaccount|scripts?|html|www|htdocs|static|crt|key|pem|sh)([_.-][^/]*)?$")))
    - name: editableMounts
      expression: >-
        size(variables.recipe.editable) == 0 ? [] :
        variables.appMountPaths.transformList(index, path,
          variables.isReadOnly[index] && variables.endsWithPod[index] && (
            (variables.mayHoldConfig[index] && variables.recipe.editable.exists(pattern, path.matches(pattern))) ||
            variables.namedPaths.exists(named,
              (named + '/').startsWith(path + '/') &&
              !variables.appMountPaths.exists(inner, inner.startsWith(path + '/') && (named + '/').startsWith(inner + '/')) && (
                named.matches("[.](conf|cfg|cnf|ini|ya?ml|toml|json|xml|properties)$") ||
                (variables.mayHoldConfig[index] && !variables.mayHoldSecrets[index] && !named.matches("(^|[/_.-])(certs?|certificates?|tls|ssl|pki|secrets?|serviceaccount|scripts?|html|www|htdocs|static|crt|key|pem|sh)([_.-][^/]*)?$"))))),
          index)
    # Their indexes. Each mount itself moves to the end of the list.
    - name: replacedMounts
      expression: >-
        variables.appMountPaths.transformList(index, path,
          !(path in variables.writtenMounts) &&
          (index in variables.editableMounts || variables.holders.exists(at, holder, holder == index && variables.places[at] == 'copy')),
          index)
    - name: copies
      expression: size(variables.replacedMounts) + size(variables.singleFiles) > 0
    - name: movedMountPaths
      expression: >-
        variables.replacedMounts.transformList(number, index,
          variables.appPath + '/volumeMounts/' + string(size(variables.appMounts) + number))
    # The rest of the plan (plan.rs).
    - name: fromApp
      expression: >-
        'rtcfg.dvext.io/inject-run-from' in variables.annotations ? variables.annotations['rtcfg.dvext.io/inject-run-from'] == 'app'
        : variables.recipe.commands || (variables.recipe.appUser && variables.appUser < 0) ||
        variables.uses.exists(index, use, use == 'base' && variables.holders[index] < 0)
    - name: installs
      expression: variables.fromApp || variables.seeds
    - name: startsSharing
      expression: >-
        variables.annotations[?'rtcfg.dvext.io/inject-share-processes'].orValue(string(variables.recipe.process)) == 'true' &&
        !object.spec.?shareProcessNamespace.orValue(false)
    - name: inMemory
      expression: >-
        variables.annotations[?'rtcfg.dvext.io/inject-in-memory'].orValue('') == 'true' || variables.recipe.secrets ||
        variables.replacedMounts.exists(index, variables.mayHoldSecrets[index]) ||
        variables.holders.exists(index, holder, variables.uses[index] in ['edit', 'base'] && holder >= 0 && variables.mayHoldSecrets[holder])
    - name: wantedPort
      expression: "variables.namedPort == '' ? 9797 : int(variables.namedPort)"
    - name: isPortTaken
      expression: >-
        variables.allContainers.exists(container,
          container.?ports.orValue([]).exists(port, port.containerPort == variables.wantedPort && port.?protocol.orValue('TCP') == 'TCP'))
    - name: hasPort
      expression: variables.namedPort != '' || !(variables.isPortTaken || object.spec.?hostNetwork.orValue(false))
    - name: address
      expression: "variables.hasPort ? ':' + string(variables.wantedPort) : 'unix:/var/lib/configurator/admin.sock'"
    # Why the pod must run without the sidecar, or else empty (host.rs and plan.rs).
    - name: nodeTerms
      expression: object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([])
    - name: osLabels
      expression: "['kubernetes.io/os', 'beta.kubernetes.io/os']"
    # A RuntimeClass's own nodeSelector is in the pod by now.
    - name: runsOnWindows
      expression: >-
        object.spec.?os.?name.orValue('') == 'windows' ||
        variables.osLabels.exists(label, object.spec.?nodeSelector[?label].orValue('') == 'windows') ||
        object.spec.?nodeSelector[?'node.kubernetes.io/windows-build'].hasValue() ||
        object.spec.?runtimeClassName.orValue('').matches("windows|wcow") ||
        (size(variables.nodeTerms) > 0 && variables.nodeTerms.all(term, term.?matchExpressions.orValue([]).exists(rule,
          (rule.key == 'node.kubernetes.io/windows-build' && rule.operator in ['In', 'Exists']) ||
          (rule.key in variables.osLabels && rule.operator == ('linux' in rule.?values.orValue([]) ? 'NotIn' : 'In')))))
    - name: containersWithInit
      expression: >-
        variables.allContainers.filter(container, size(container.?command.orValue([])) > 0
          ? container.command[0].matches("^(/init|(/usr)?/sbin/init|(.*/)?systemd)$")
          : container.?image.orValue('').matches("(^|/)(linuxserver/|hotio/|ubi[0-9]*-init([:@]|$))"))
    - name: containersThatKillPid1
      expression: >-
        variables.allContainers.filter(container, (
          container.?command.orValue([]) + container.?args.orValue([]) +
          container.?lifecycle.?postStart.?exec.?command.orValue([]) + container.?lifecycle.?preStop.?exec.?command.orValue([])
        ).map(word, string(word)).join(' ').matches("(^|[^a-z])kill( +-[-A-Za-z0-9]+( +[A-Z][A-Z0-9]*)?)* +1($|[^0-9\u003e])"))
    - name: obstacle
      expression: >-
        variables.runsOnWindows
        ? 'it runs on Windows, and the sidecar only on Linux'
        : 'kubernetes.io/config.mirror' in variables.annotations
        ? 'it is a static pod, which the kubelet runs from its own file'
        : variables.appIndex < 0
        ? 'it has no container ' + variables.appName + '; name the app with rtcfg.dvext.io/inject-container'
        : size(variables.candidates) > 1 && !('rtcfg.dvext.io/inject-container' in variables.annotations)
        ? 'any of ' + variables.candidates.join(', ') + ' could be the app; name it with rtcfg.dvext.io/inject-container'
        : variables.label in ['recipe.nginx', 'recipe.haproxy'] && variables.app.?image.orValue('').matches("^(.*/)?(ingress-nginx/controller(-chroot)?|nginx(-plus)?-ingress(-controller)?|haproxy-ingress|haproxytech/kubernetes-ingress)(-fips)?(:[^/]*)?(@[^/]*)?$")
        ? 'it is an ingress controller, which writes its own config; change that through the controller'
        : variables.startsSharing && object.spec.?hostPID.orValue(false)
        ? 'with hostPID the sidecar could mistake any process on the node for the app; remove hostPID, or set rtcfg.dvext.io/inject-share-processes to false'
        : variables.startsSharing && size(variables.containersWithInit) > 0
        ? 'the init program of the container ' + string(variables.containersWithInit[0].name) +
        ' must be PID 1; use a config with no `process`, and set rtcfg.dvext.io/inject-share-processes to false'
        : variables.startsSharing && size(variables.containersThatKillPid1) > 0
        ? 'the container ' + string(variables.containersThatKillPid1[0].name) +
        ' sends a signal to PID 1, which would no longer be its own process; signal that process by its name or its pid file'
        : variables.allContainers.exists(container, container.name.matches('^configurator(-install|-seed|-copy)?$'))
        ? 'the container name configurator, configurator-install, configurator-seed or configurator-copy is taken'
        : object.spec.?volumes.orValue([]).exists(volume, volume.name.matches('^configurator-(binary|config|copies|journal|pod|token|shared-[0-9]+)$'))
        ? 'a volume has a name that the sidecar needs: configurator-binary, -config, -copies, -journal, -pod, -token or -shared-N'
        : variables.namedPort != '' && variables.isPortTaken
        ? 'the port ' + variables.namedPort + ' is taken; choose another with rtcfg.dvext.io/inject-port'
        : variables.appMountPaths.exists(path, path in variables.ownPaths)
        ? 'the app mounts a path that the sidecar needs: ' + variables.ownPaths.join(', ')
        : 'readOnly' in variables.places ||
        variables.appMountPaths.exists(index, path, path in variables.namedFolders && variables.isFilledByKubelet[index])
        ? 'a folder that the sidecar writes to is on a volume that cannot be written; to edit a file there, name it in rtcfg.dvext.io/inject-edits'
        : 'systemFolder' in variables.places
        ? 'to share ' + variables.paths[variables.places.indexOf('systemFolder')] + ', a new volume would have to hide a system folder; mount it from a volume'
        : ''
    # The sidecar's resources (sizing.rs). The app's are in thousandths, or -1 if it has none but a LimitRange's default.
    - name: resourceNames
      expression: "['cpu', 'memory', 'ephemeral-storage']"
    - name: appLimits
      expression: >-
        variables.resourceNames.transformMapEntry(index, name, {name:
          !variables.app.?resources.?limits[?name].hasValue() ||
          variables.annotations[?'kubernetes.io/limit-ranger'].orValue('')
          .matches(' ' + name + '[^;]* limit for container ' + variables.appName + '(;|$)')
          ? -1 : int(quantity(variables.app.resources.limits[name]).asApproximateFloat() * 1000.0 + 0.5)})
    - name: appRequests
      expression: >-
        variables.resourceNames.transformMapEntry(index, name, {name:
          !variables.app.?resources.?requests[?name].hasValue() ||
          variables.annotations[?'kubernetes.io/limit-ranger'].orValue('')
          .matches(' ' + name + '[^;]* request for container ' + variables.appName + '(;|$)')
          ? -1 : int(quantity(variables.app.resources.requests[name]).asApproximateFloat() * 1000.0 + 0.5)})
    - name: derivedNames
      expression: >-
        ['cpu', 'memory'].filter(name, variables.appRequests[name] >= 0 &&
          !object.spec.?resources.?requests[?name].hasValue() && size(object.spec.?resources.?limits.orValue({})) == 0) +
        ['ephemeral-storage'].filter(name, variables.allContainers.exists(container, container.?resources.?limits[?name].hasValue()))
    - name: millicores
      expression: >-
        [variables.appRequests.cpu, variables.appLimits.cpu < 0 ? 10 : variables.appRequests.cpu < 200 ? 50 : 100].min()
    - name: memoryRatio
      expression: >-
        variables.appLimits.memory < 0 || variables.appRequests.memory <= 0 ? int(variables.recipe.mebibytes)
        : [variables.appLimits.memory / variables.appRequests.memory, 1].max()
    - name: derivedRequests
      expression: >-
        variables.derivedNames.transformMapEntry(index, name, {name:
          name == 'cpu' ? string(variables.millicores) + 'm'
          : name == 'memory' ? string([(int(variables.recipe.mebibytes) + variables.memoryRatio - 1) / variables.memoryRatio, 64].max()) + 'Mi'
          : '128Mi'})
    - name: derivedLimits
      expression: >-
        variables.derivedNames.transformMapEntry(index, name, name != 'cpu' || variables.appLimits.cpu >= 0, {name:
          name == 'memory' ? string(variables.recipe.mebibytes) + 'Mi'
          : name != 'cpu' ? '128Mi'
          : variables.appRequests.cpu == 0 ? '100m'
          : string([variables.millicores * variables.appLimits.cpu / variables.appRequests.cpu, 1000].min()) + 'm'})
    - name: givenLimits
      expression: >-
        variables.resourceNames.transformMapEntry(index, name, {name:
          [[''] + variables.namedLimits.filter(pair, pair.startsWith(name + '=')).map(pair, pair.split('=')[1])]
          .map(all, all[size(all) - 1])[0]})
    - name: givenRequests
      expression: >-
        variables.resourceNames.transformMapEntry(index, name, {name:
          [[''] + variables.namedRequests.filter(pair, pair.startsWith(name + '=')).map(pair, pair.split('=')[1])]
          .map(all, all[size(all) - 1])[0]})
    # Each resource's request and limit, empty where there is none. If only one is given, the other is made to agree with it.
    - name: sizes
      expression: >-
        variables.resourceNames.transformMapEntry(index, name, {name:
          [[
            variables.givenRequests[name] != '' ? variables.givenRequests[name] : variables.derivedRequests[?name].orValue(
              variables.givenLimits[name] == '' ? '' : name == 'cpu' ? '5m' : '16Mi'),
            variables.givenLimits[name] != '' ? variables.givenLimits[name] : variables.derivedLimits[?name].orValue('')
          ]].map(both,
            (variables.givenRequests[name] == '') != (variables.givenLimits[name] == '') && both[1] != '' && (
              (variables.appLimits[name] >= 0 && variables.appLimits[name] == variables.appRequests[name]) ||
              quantity(both[1]).isLessThan(quantity(both[0])))
            ? both.map(either, variables.givenRequests[name] + variables.givenLimits[name]) : both)[0]})
    - name: resources
      expression: >-
        {
          'requests': variables.sizes.transformMap(name, both, both[0] != '', both[0]),
          'limits': variables.sizes.transformMap(name, both, both[1] != '', both[1])
        }
    # What is added (sidecar.rs).
    - name: image
      expression: >-
        variables.annotations[?'rtcfg.dvext.io/inject-image']
        .orValue("localhost/configurator:dev")
    - name: config
      expression: >-
        string(variables.recipe.config) +
        (size(variables.offer) == 0 ? '' : 'offer: ["' + variables.offer.join('","') + '"]\n') +
        (size(variables.settingKeys) == 0 ? '' : 'with:\n') +
        variables.settingKeys.transformList(index, key, '  ' + key + ': ' + strings.quote(variables.settingValues[index]) + '\n').join()
    - name: tokenPath
      expression: "'/var/run/secrets/kubernetes.io/serviceaccount'"
    # The indexes of the app's mounts that the sidecar gets too.
    - name: inheritedMounts
      expression: variables.appMountPaths.transformList(index, path, path != variables.tokenPath, index)
    - name: emptyDirs
      expression: >-
        ['configurator-journal'] + (variables.installs ? ['configurator-binary'] : []) +
        variables.newMounts.map(mount, string(mount.name)) + (variables.copies ? ['configurator-copies'] : [])
    - name: safeToEvict
      expression: >-
        variables.annotations[?'cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes'].optMap(names, string(names) + ',').orValue('') +
        variables.emptyDirs.join(',')
    - name: volumes
      expression: >-
        [
          variables.hasRecipe
          ? {'name': dyn('configurator-config'), 'downwardAPI': dyn({'items': [
            {'path': dyn('config.yaml'), 'fieldRef': dyn({'fieldPath': "metadata.annotations['rtcfg.dvext.io/config']"})}
          ]})}
          : {'name': dyn('configurator-config'), 'configMap': dyn({'name': dyn(variables.label), 'optional': dyn(true)})},
          {'name': dyn('configurator-token'), 'projected': dyn({'sources': [
            dyn({'serviceAccountToken': {'path': 'token'}}),
            dyn({'configMap': {'name': dyn('kube-root-ca.crt'), 'items': dyn([{'key': 'ca.crt', 'path': 'ca.crt'}])}}),
            dyn({'downwardAPI': {'items': [{'path': dyn('namespace'), 'fieldRef': dyn({'fieldPath': 'metadata.namespace'})}]}})
          ]})},
          {'name': dyn('configurator-pod'), 'downwardAPI': dyn({'items': ['labels', 'annotations', 'uid'].map(field,
            {'path': dyn(field), 'fieldRef': dyn({'fieldPath': 'metadata.' + field})})})}
        ] + variables.emptyDirs.map(name, {
          'name': dyn(name),
          'emptyDir': dyn(name == 'configurator-copies' || (variables.inMemory && name != 'configurator-binary') ? {'medium': 'Memory'} : {})
        })
    - name: installer
      expression: >-
        {
          'name': dyn('configurator-install'),
          'image': dyn(variables.image),
          'imagePullPolicy': dyn("IfNotPresent"),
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
          dyn({'name': 'configurator-token', 'mountPath': variables.tokenPath}),
          dyn({'name': 'configurator-pod', 'mountPath': '/configurator-pod'})
        ] + (variables.fromApp ? [dyn(variables.binaryMount)] : [])
    - name: sidecar
      expression: >-
        {
          'name': dyn('configurator'),
          'image': dyn(variables.image),
          'imagePullPolicy': dyn("IfNotPresent"),
          'restartPolicy': dyn('Always'),
          'args': dyn(['run', '--config=/etc/configurator', '--wait-for-config', '--listen=' + variables.address, '--pod-info=/configurator-pod'] +
            variables.replacedMounts.transformList(number, index,
              '--copy=/configurator-base/' + string(number) + '=' + string(variables.appMountPaths[index]))),
          'env': dyn([
            {'name': dyn('POD_NAME'), 'valueFrom': dyn({'fieldRef': {'fieldPath': 'metadata.name'}})},
            {'name': dyn('POD_NAMESPACE'), 'valueFrom': dyn({'fieldRef': {'fieldPath': 'metadata.namespace'}})}
          ]),
          'ports': dyn(variables.hasPort ? [{'name': dyn('configurator'), 'containerPort': dyn(variables.wantedPort)}] : []),
          'startupProbe': dyn({
            'exec': dyn({'command': [(variables.fromApp ? '/configurator' : '/usr/local/bin') + '/configurator', 'ready', variables.address]}),
            'timeoutSeconds': dyn(10),
            'periodSeconds': dyn(1),
            'failureThreshold': dyn(600)
          }),
          'resources': dyn(variables.resources),
          'volumeMounts': dyn(variables.ownMounts)
        }
    # What follows Redis's --requirepass. It starts with a line break if it is an argument of its own, and not in a script.
    - name: requirepass
      expression: >-
        (variables.app.?command.orValue([]) + variables.app.?args.orValue([])).map(word, string(word)).join('\n')
          .find("--requirepass(\\n[^\\n]+|[ \\t]+(\"[^\"]*\"|'[^']*'|\\$\\([^)]*\\)|[^\\s;\u0026|]+))").replace('--requirepass', '', 1)
    - name: passwordWord
      expression: >-
        [variables.requirepass.trim()].map(word,
          word.matches('(?s)^(".*"|\'.*\')$') ? word.substring(1, size(word) - 1) : word)[0]
    - name: appVariableNames
      expression: variables.app.?env.orValue([]).map(variable, string(variable.name))
    - name: passwordVariables
      expression: >-
        (variables.requirepass.startsWith('\n') ? [{'name': 'REQUIREPASS', 'value': variables.requirepass.substring(1)}]
        : variables.passwordWord.matches("^\\$(\\w+|\\{\\w+\\})$")
        ? [variables.passwordWord.find('\\w+')].map(name,
            name in variables.appVariableNames || size(variables.app.?envFrom.orValue([])) > 0,
            {'name': 'REQUIREPASS', 'value': '$(' + name + ')'})
        : variables.passwordWord.matches("^\\$\\((cat |\u003c) */[\\w./-]+\\)$")
        ? [{'name': 'REQUIREPASS_FILE', 'value': variables.passwordWord.find('/[^)]+')}]
        : variables.passwordWord.matches("^(\\$\\([\\w.-]+\\)|[^$`\\\\\"']+)$")
        ? [{'name': 'REQUIREPASS', 'value': variables.passwordWord}]
        : []).filter(variable, !(variable.name in variables.appVariableNames))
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
          variables.mistake != '' ? [] :
          variables.obstacle != '' ?
          (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
          [JSONPatch{op: 'add', path: '/metadata/annotations/rtcfg.dvext.io~1not-injected', value: variables.obstacle}] :
          // A patch can add only to what exists.
          (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
          (has(object.spec.initContainers) ? [] : [JSONPatch{op: 'add', path: '/spec/initContainers', value: []}]) +
          (has(object.spec.volumes) ? [] : [JSONPatch{op: 'add', path: '/spec/volumes', value: []}]) +
          (has(variables.app.volumeMounts) ? [] : [JSONPatch{op: 'add', path: variables.appPath + '/volumeMounts', value: []}]) +
          // The pod.
          [JSONPatch{
            op: 'add', path: '/metadata/annotations/rtcfg.dvext.io~1injected',
            value: !variables.startsSharing ? 'sidecar'
              : has(object.spec.shareProcessNamespace) ? 'sidecar,shareProcessNamespace,wasFalse' : 'sidecar,shareProcessNamespace'
          }, JSONPatch{
            op: 'add', path: '/metadata/annotations/cluster-autoscaler.kubernetes.io~1safe-to-evict-local-volumes', value: variables.safeToEvict
          }] +
          (variables.hasRecipe ? [JSONPatch{op: 'add', path: '/metadata/annotations/rtcfg.dvext.io~1config', value: variables.config}] : []) +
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
          variables.passwordVariables.map(variable, JSONPatch{op: 'add', path: variables.sidecarPath + '/env/-', value: variable}) +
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
            variables.appMountPaths[index] in variables.writtenMounts && has(variables.appMounts[index].readOnly),
            JSONPatch{op: 'remove', path: variables.sidecarPath + '/volumeMounts/' + string(size(variables.ownMounts) + position) + '/readOnly'}) +
          variables.inheritedMounts.transformList(position, index,
            variables.appMountPaths[index] in variables.writtenMounts && has(variables.appMounts[index].recursiveReadOnly),
            JSONPatch{op: 'remove', path: variables.sidecarPath + '/volumeMounts/' + string(size(variables.ownMounts) + position) + '/recursiveReadOnly'}) +
          variables.addedAppMounts.map(mount, JSONPatch{op: 'add', path: variables.appPath + '/volumeMounts/-', value: mount}) +
          variables.addedAppMounts.map(mount, JSONPatch{op: 'add', path: variables.sidecarPath + '/volumeMounts/-', value: mount}) +
          // The init container that makes the first copies. It starts as a twin of the sidecar, and comes before it.
          (!variables.copies ? [] : [
            JSONPatch{op: 'copy', from: variables.sidecarPath, path: variables.sidecarPath},
            JSONPatch{op: 'replace', path: variables.sidecarPath + '/name', value: 'configurator-copy'},
            JSONPatch{op: 'replace', path: variables.sidecarPath + '/args', value: ['copy'] +
              variables.replacedMounts.transformList(number, index,
                '/configurator-base/' + string(number) + '=/configurator-copies/' + string(number)) +
              variables.singleFiles.transformList(number, path, '--blank=/configurator-copies/file-' + string(number))},
            JSONPatch{op: 'replace', path: variables.sidecarPath + '/volumeMounts', value:
              (variables.fromApp ? [dyn(variables.binaryMount)] : []) +
              [dyn({'name': 'configurator-copies', 'mountPath': '/configurator-copies'})]},
            JSONPatch{op: 'remove', path: variables.sidecarPath + '/restartPolicy'},
            JSONPatch{op: 'remove', path: variables.sidecarPath + '/ports'},
            JSONPatch{op: 'remove', path: variables.sidecarPath + '/startupProbe'}
          ]) +
          variables.movedMountPaths.map(path, JSONPatch{op: 'copy', from: path, path: variables.sidecarPath + '/volumeMounts/-'})
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: configurator-inject-limit-range
  labels: {app.kubernetes.io/name: configurator}
spec:
  policyName: configurator-inject-limit-range
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
apiVersion: admissionregistration.k8s.io/v1beta1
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
  failurePolicy: Ignore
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
    - name: metadata
      expression: dyn(object.metadata)
    - name: label
      expression: string(variables.metadata.labels['rtcfg.dvext.io/inject'])
    - name: annotations
      expression: variables.metadata.?annotations.orValue({})
    - name: hasRecipe
      expression: variables.label.startsWith('recipe.')
    - name: recipeNames
      expression: '["envoy","haproxy","jvm","logback","mysql","nginx","pgbouncer","postgresql","prometheus","redis","spring-boot","zap"]'
    # What each recipe needs. A config in a ConfigMap cannot be read here, so the first entry stands for any.
    # CEL wants the values of a map to have one type, hence dyn().
    - name: recipes
      expression: >-
        {
          '': {
            'image': dyn(''), 'settings': dyn({}), 'process': dyn(true), 'commands': dyn(true), 'secrets': dyn(false),
            'mebibytes': dyn(64), 'paths': dyn([]), 'editable': dyn([]), 'placeholders': dyn([]), 'canOffer': dyn(false)
          },
          'envoy': {
            'appUser': dyn(false),
            'canOffer': dyn(false),
            'commands': dyn(true),
            'config': dyn("recipe: envoy\n"),
            'editable': dyn([]),
            'image': dyn("^(.*/)?(envoy(-alpine|-contrib|-distroless)*)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"max_ttl":"DURATION","port":"PORT"}),
          },
          'haproxy': {
            'appUser': dyn(true),
            'canOffer': dyn(false),
            'commands': dyn(true),
            'config': dyn("recipe: haproxy\n"),
            'editable': dyn(["/haproxy(/conf(\\.d)?)?$|\\.cfg$"]),
            'image': dyn("^(.*/)?(haproxy(-alpine|-debian|-ubuntu)?(-quic)?)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([{"path":"/run/configurator/haproxy.cfg","use":"file"}]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"config":"PATH","folder":"/run/configurator","max_ttl":"DURATION"}),
          },
          'jvm': {
            'appUser': dyn(false),
            'canOffer': dyn(false),
            'commands': dyn(true),
            'config': dyn("recipe: jvm\n"),
            'editable': dyn([]),
            'image': dyn(""),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"command":"NAME","max_ttl":"DURATION"}),
          },
          'logback': {
            'appUser': dyn(true),
            'canOffer': dyn(false),
            'commands': dyn(false),
            'config': dyn("recipe: logback\n"),
            'editable': dyn([]),
            'image': dyn(""),
            'mebibytes': dyn(64),
            'paths': dyn([{"path":"/run/configurator/logback.xml","use":"file"}]),
            'placeholders': dyn([]),
            'process': dyn(false),
            'secrets': dyn(false),
            'settings': dyn({"folder":"/run/configurator","max_ttl":"DURATION"}),
          },
          'mysql': {
            'appUser': dyn(false),
            'canOffer': dyn(true),
            'commands': dyn(true),
            'config': dyn("recipe: mysql\n"),
            'editable': dyn([]),
            'image': dyn("^(.*/)?(mysql(-server)?|mysql/community-server|mariadb(-galera)?|percona(-server|-server-mysql|-xtradb-cluster)?)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"host":"NAME","max_ttl":"DURATION","password_env":"VARIABLE","password_file":"PATH","port":"PORT","tls":"true|false","user":"NAME"}),
          },
          'nginx': {
            'appUser': dyn(true),
            'canOffer': dyn(false),
            'commands': dyn(true),
            'config': dyn("recipe: nginx\n"),
            'editable': dyn(["^/etc/nginx(/|$)|/nginx/conf(/|$)|nginx[^/]*[.]conf$"]),
            'image': dyn("^(.*/)?(nginx(-unprivileged)?|openresty)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([{"path":"/run/configurator/http.conf","use":"file"},{"path":"/run/configurator/server.conf","use":"file"},{"path":"/run/configurator/revision","use":"file"}]),
            'placeholders': dyn(["/etc/nginx/conf.d/configurator-placeholder.conf"]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"config":"PATH","folder":"/run/configurator","max_ttl":"DURATION","port":"PORT"}),
          },
          'pgbouncer': {
            'appUser': dyn(true),
            'canOffer': dyn(true),
            'commands': dyn(true),
            'config': dyn("recipe: pgbouncer\n"),
            'editable': dyn([]),
            'image': dyn("^(.*/)?(pgbouncer(-docker)?)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([{"path":"/etc/pgbouncer/pgbouncer.ini","use":"edit"}]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"config":"/etc/pgbouncer/pgbouncer.ini","host":"NAME","max_ttl":"DURATION","password_env":"VARIABLE","password_file":"PATH","port":"PORT","tls":"true|false","user":"NAME"}),
          },
          'postgresql': {
            'appUser': dyn(false),
            'canOffer': dyn(true),
            'commands': dyn(true),
            'config': dyn("recipe: postgresql\n"),
            'editable': dyn([]),
            'image': dyn("^(.*/)?(postgres(ql)?|postgresql-repmgr|postgis|pgvector|timescaledb(-ha)?|percona-distribution-postgresql|harbor-db)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"database":"NAME","host":"NAME","journal":"PATH","max_ttl":"DURATION","password_env":"VARIABLE","password_file":"PATH","port":"PORT","tls":"true|false","user":"NAME"}),
          },
          'prometheus': {
            'appUser': dyn(true),
            'canOffer': dyn(false),
            'commands': dyn(true),
            'config': dyn("recipe: prometheus\n"),
            'editable': dyn(["^/etc/prometheus$|/prometheus\\.ya?ml$"]),
            'image': dyn("^(.*/)?(prometheus)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(192),
            'paths': dyn([{"path":"/run/configurator/rules","use":"folder"}]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"config":"PATH","folder":"/run/configurator/rules","port":"PORT","selector":"prometheus_rule=1"}),
          },
          'redis': {
            'appUser': dyn(false),
            'canOffer': dyn(true),
            'commands': dyn(true),
            'config': dyn("recipe: redis\n"),
            'editable': dyn([]),
            'image': dyn("^(.*/)?(redis(-cluster|-photon|-stack|-stack-server)?|valkey(-bundle|-cluster|-photon)?)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"max_ttl":"DURATION","password_env":"VARIABLE","password_file":"PATH","port":"PORT","tls":"true|false","user":"NAME"}),
          },
          'spring-boot': {
            'appUser': dyn(false),
            'canOffer': dyn(false),
            'commands': dyn(false),
            'config': dyn("recipe: spring-boot\n"),
            'editable': dyn([]),
            'image': dyn(""),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"max_ttl":"DURATION","path":"/actuator/loggers","port":"8080"}),
          },
          'zap': {
            'appUser': dyn(false),
            'canOffer': dyn(false),
            'commands': dyn(false),
            'config': dyn("recipe: zap\n"),
            'editable': dyn([]),
            'image': dyn(""),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(false),
            'secrets': dyn(false),
            'settings': dyn({"max_ttl":"DURATION","path":"/log/level","port":"8080"}),
          },
        }
    - name: recipe
      expression: "variables.recipes[variables.hasRecipe ? variables.label.substring(size('recipe.')) : '']"
    # KEY=VALUE, between commas or else on lines of their own.
    - name: withPairs
      expression: >-
        [string(variables.annotations[?'rtcfg.dvext.io/inject-with'].orValue(''))]
        .map(text, text.contains('\n') ? text.findAll('\\S([^\\n]*\\S)?') : text.findAll('[^,\\s]+'))[0]
    - name: withKeys
      expression: variables.withPairs.map(pair, pair.split('=', 2)[0])
    - name: withValues
      expression: variables.withPairs.map(pair, pair.split('=', 2)[1])
    - name: offer
      expression: string(variables.annotations[?'rtcfg.dvext.io/inject-offer'].orValue('')).findAll('[^,\\s]+')
    - name: namedPort
      expression: string(variables.annotations[?'rtcfg.dvext.io/inject-port'].orValue(''))
    - name: namedFolders
      expression: >-
        string(variables.annotations[?'rtcfg.dvext.io/inject-folders'].orValue(variables.hasRecipe ? '' : '/run/configurator'))
        .findAll('[^,\\s]+')
    - name: namedEdits
      expression: string(variables.annotations[?'rtcfg.dvext.io/inject-edits'].orValue('')).findAll('[^,\\s]+')
    - name: namedRequests
      expression: string(variables.annotations[?'rtcfg.dvext.io/inject-requests'].orValue('')).findAll('[^,\\s]+')
    - name: namedLimits
      expression: string(variables.annotations[?'rtcfg.dvext.io/inject-limits'].orValue('')).findAll('[^,\\s]+')
    - name: ownPaths
      expression: "['/configurator', '/etc/configurator', '/var/lib/configurator', '/configurator-pod']"
    # What is wrong with the label or an annotation, whatever the pod is like. Empty if nothing is.
    - name: mistake
      expression: >-
        variables.hasRecipe && !(variables.label.substring(size('recipe.')) in variables.recipeNames)
        ? variables.label + ' is not a recipe that can be injected; those are ' + variables.recipeNames.join(', ')
        : variables.label == 'true' || !variables.label.matches('^[a-z0-9][a-z0-9.-]*$')
        ? "the label's value must be the name of the ConfigMap that holds the service config, or recipe.NAME, such as recipe.redis"
        : size(variables.withPairs) > 0 && !variables.hasRecipe
        ? 'rtcfg.dvext.io/inject-with needs a label such as recipe.redis; a config in a ConfigMap has `with` for that'
        : variables.withPairs.exists(index, pair, !pair.matches('^[a-z_]+=[ -~]+$') || variables.withKeys.indexOf(variables.withKeys[index]) != index)
        ? 'rtcfg.dvext.io/inject-with must be written as port=6380,tls=true, with each key once'
        : variables.withKeys.exists(key, !(key in variables.recipe.settings))
        ? 'rtcfg.dvext.io/inject-with names a setting that the recipe lacks; it has ' + variables.recipe.settings.map(key, string(key)).join(', ')
        : variables.withKeys.exists(index, key,
          string(variables.recipe.settings[key]).matches('^(/|PATH$)') && !variables.withValues[index].matches('^/[A-Za-z0-9/_.-]*$'))
        ? 'a path in rtcfg.dvext.io/inject-with must start with / and have only letters, digits and /_.-'
        : size(variables.offer) > 0 && !variables.recipe.canOffer
        ? 'rtcfg.dvext.io/inject-offer is for the recipes ' + variables.recipeNames.filter(name, variables.recipes[name].canOffer).join(', ') +
          '; a config in a ConfigMap has `offer` for that'
        : variables.offer.exists(word, !word.matches('^[A-Za-z0-9_*][A-Za-z0-9_.*-]{0,127}$') || word in ['true', 'false'])
        ? 'rtcfg.dvext.io/inject-offer must be all, or names and patterns such as work_mem,log_*'
        : !(variables.annotations[?'rtcfg.dvext.io/inject-run-from'].orValue('app') in ['app', 'configurator'])
        ? 'rtcfg.dvext.io/inject-run-from must be app or configurator'
        : !(variables.annotations[?'rtcfg.dvext.io/inject-share-processes'].orValue('true') in ['true', 'false'])
        ? 'rtcfg.dvext.io/inject-share-processes must be true or false'
        : !(variables.annotations[?'rtcfg.dvext.io/inject-in-memory'].orValue('true') in ['true', 'false'])
        ? 'rtcfg.dvext.io/inject-in-memory must be true or false'
        : variables.namedPort != '' && (!variables.namedPort.matches('^[1-9][0-9]{0,4}$') || int(variables.namedPort) > 65535)
        ? 'rtcfg.dvext.io/inject-port must be from 1 to 65535'
        : (variables.namedFolders + variables.namedEdits).exists(path, !path.matches('^(/[^/]+)+$') || path in variables.ownPaths)
        ? "rtcfg.dvext.io/inject-folders and inject-edits must be absolute paths with no slash at the end, and none of the sidecar's own"
        : (variables.namedRequests + variables.namedLimits).exists(pair,
          !pair.matches('^(cpu|memory|ephemeral-storage)=[^=]+$') || !isQuantity(pair.split('=')[1]))
        ? 'rtcfg.dvext.io/inject-requests and inject-limits must be written as cpu=5m,memory=16Mi'
        : variables.namedLimits.exists(pair, pair.startsWith('memory=') && quantity(pair.split('=')[1]).isLessThan(quantity('8Mi')))
        ? 'the memory in rtcfg.dvext.io/inject-limits must be at least 8Mi, such as memory=64Mi'
        : variables.namedRequests.exists(asked, variables.namedLimits.exists(limit,
          asked.split('=')[0] == limit.split('=')[0] && quantity(limit.split('=')[1]).isLessThan(quantity(asked.split('=')[1]))))
        ? 'a request in rtcfg.dvext.io/inject-requests is over its limit in inject-limits'
        : ''
  validations:
    - expression: variables.mistake == ''
      messageExpression: "'cannot add the sidecar for the label rtcfg.dvext.io/inject: ' + variables.mistake"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: configurator-inject-workloads
  labels: {app.kubernetes.io/name: configurator}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: labelled
      expression: object.spec.template.?metadata.?labels[?'rtcfg.dvext.io/inject'].orValue('false') != 'false'
    - name: not-injected
      expression: "!object.spec.template.?metadata.?annotations[?'rtcfg.dvext.io/injected'].hasValue()"
    # A workload with an older mistake can still be scaled and deleted.
    - name: changed
      expression: oldObject == null || oldObject.spec.template.metadata != object.spec.template.metadata
  variables:
    - name: metadata
      expression: dyn(object.spec.template.metadata)
    - name: label
      expression: string(variables.metadata.labels['rtcfg.dvext.io/inject'])
    - name: annotations
      expression: variables.metadata.?annotations.orValue({})
    - name: hasRecipe
      expression: variables.label.startsWith('recipe.')
    - name: recipeNames
      expression: '["envoy","haproxy","jvm","logback","mysql","nginx","pgbouncer","postgresql","prometheus","redis","spring-boot","zap"]'
    # What each recipe needs. A config in a ConfigMap cannot be read here, so the first entry stands for any.
    # CEL wants the values of a map to have one type, hence dyn().
    - name: recipes
      expression: >-
        {
          '': {
            'image': dyn(''), 'settings': dyn({}), 'process': dyn(true), 'commands': dyn(true), 'secrets': dyn(false),
            'mebibytes': dyn(64), 'paths': dyn([]), 'editable': dyn([]), 'placeholders': dyn([]), 'canOffer': dyn(false)
          },
          'envoy': {
            'appUser': dyn(false),
            'canOffer': dyn(false),
            'commands': dyn(true),
            'config': dyn("recipe: envoy\n"),
            'editable': dyn([]),
            'image': dyn("^(.*/)?(envoy(-alpine|-contrib|-distroless)*)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"max_ttl":"DURATION","port":"PORT"}),
          },
          'haproxy': {
            'appUser': dyn(true),
            'canOffer': dyn(false),
            'commands': dyn(true),
            'config': dyn("recipe: haproxy\n"),
            'editable': dyn(["/haproxy(/conf(\\.d)?)?$|\\.cfg$"]),
            'image': dyn("^(.*/)?(haproxy(-alpine|-debian|-ubuntu)?(-quic)?)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([{"path":"/run/configurator/haproxy.cfg","use":"file"}]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"config":"PATH","folder":"/run/configurator","max_ttl":"DURATION"}),
          },
          'jvm': {
            'appUser': dyn(false),
            'canOffer': dyn(false),
            'commands': dyn(true),
            'config': dyn("recipe: jvm\n"),
            'editable': dyn([]),
            'image': dyn(""),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"command":"NAME","max_ttl":"DURATION"}),
          },
          'logback': {
            'appUser': dyn(true),
            'canOffer': dyn(false),
            'commands': dyn(false),
            'config': dyn("recipe: logback\n"),
            'editable': dyn([]),
            'image': dyn(""),
            'mebibytes': dyn(64),
            'paths': dyn([{"path":"/run/configurator/logback.xml","use":"file"}]),
            'placeholders': dyn([]),
            'process': dyn(false),
            'secrets': dyn(false),
            'settings': dyn({"folder":"/run/configurator","max_ttl":"DURATION"}),
          },
          'mysql': {
            'appUser': dyn(false),
            'canOffer': dyn(true),
            'commands': dyn(true),
            'config': dyn("recipe: mysql\n"),
            'editable': dyn([]),
            'image': dyn("^(.*/)?(mysql(-server)?|mysql/community-server|mariadb(-galera)?|percona(-server|-server-mysql|-xtradb-cluster)?)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"host":"NAME","max_ttl":"DURATION","password_env":"VARIABLE","password_file":"PATH","port":"PORT","tls":"true|false","user":"NAME"}),
          },
          'nginx': {
            'appUser': dyn(true),
            'canOffer': dyn(false),
            'commands': dyn(true),
            'config': dyn("recipe: nginx\n"),
            'editable': dyn(["^/etc/nginx(/|$)|/nginx/conf(/|$)|nginx[^/]*[.]conf$"]),
            'image': dyn("^(.*/)?(nginx(-unprivileged)?|openresty)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([{"path":"/run/configurator/http.conf","use":"file"},{"path":"/run/configurator/server.conf","use":"file"},{"path":"/run/configurator/revision","use":"file"}]),
            'placeholders': dyn(["/etc/nginx/conf.d/configurator-placeholder.conf"]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"config":"PATH","folder":"/run/configurator","max_ttl":"DURATION","port":"PORT"}),
          },
          'pgbouncer': {
            'appUser': dyn(true),
            'canOffer': dyn(true),
            'commands': dyn(true),
            'config': dyn("recipe: pgbouncer\n"),
            'editable': dyn([]),
            'image': dyn("^(.*/)?(pgbouncer(-docker)?)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([{"path":"/etc/pgbouncer/pgbouncer.ini","use":"edit"}]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"config":"/etc/pgbouncer/pgbouncer.ini","host":"NAME","max_ttl":"DURATION","password_env":"VARIABLE","password_file":"PATH","port":"PORT","tls":"true|false","user":"NAME"}),
          },
          'postgresql': {
            'appUser': dyn(false),
            'canOffer': dyn(true),
            'commands': dyn(true),
            'config': dyn("recipe: postgresql\n"),
            'editable': dyn([]),
            'image': dyn("^(.*/)?(postgres(ql)?|postgresql-repmgr|postgis|pgvector|timescaledb(-ha)?|percona-distribution-postgresql|harbor-db)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"database":"NAME","host":"NAME","journal":"PATH","max_ttl":"DURATION","password_env":"VARIABLE","password_file":"PATH","port":"PORT","tls":"true|false","user":"NAME"}),
          },
          'prometheus': {
            'appUser': dyn(true),
            'canOffer': dyn(false),
            'commands': dyn(true),
            'config': dyn("recipe: prometheus\n"),
            'editable': dyn(["^/etc/prometheus$|/prometheus\\.ya?ml$"]),
            'image': dyn("^(.*/)?(prometheus)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(192),
            'paths': dyn([{"path":"/run/configurator/rules","use":"folder"}]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"config":"PATH","folder":"/run/configurator/rules","port":"PORT","selector":"prometheus_rule=1"}),
          },
          'redis': {
            'appUser': dyn(false),
            'canOffer': dyn(true),
            'commands': dyn(true),
            'config': dyn("recipe: redis\n"),
            'editable': dyn([]),
            'image': dyn("^(.*/)?(redis(-cluster|-photon|-stack|-stack-server)?|valkey(-bundle|-cluster|-photon)?)(-fips)?(:[^/]*)?(@[^/]*)?$"),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"max_ttl":"DURATION","password_env":"VARIABLE","password_file":"PATH","port":"PORT","tls":"true|false","user":"NAME"}),
          },
          'spring-boot': {
            'appUser': dyn(false),
            'canOffer': dyn(false),
            'commands': dyn(false),
            'config': dyn("recipe: spring-boot\n"),
            'editable': dyn([]),
            'image': dyn(""),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(true),
            'secrets': dyn(false),
            'settings': dyn({"max_ttl":"DURATION","path":"/actuator/loggers","port":"8080"}),
          },
          'zap': {
            'appUser': dyn(false),
            'canOffer': dyn(false),
            'commands': dyn(false),
            'config': dyn("recipe: zap\n"),
            'editable': dyn([]),
            'image': dyn(""),
            'mebibytes': dyn(64),
            'paths': dyn([]),
            'placeholders': dyn([]),
            'process': dyn(false),
            'secrets': dyn(false),
            'settings': dyn({"max_ttl":"DURATION","path":"/log/level","port":"8080"}),
          },
        }
    - name: recipe
      expression: "variables.recipes[variables.hasRecipe ? variables.label.substring(size('recipe.')) : '']"
    # KEY=VALUE, between commas or else on lines of their own.
    - name: withPairs
      expression: >-
        [string(variables.annotations[?'rtcfg.dvext.io/inject-with'].orValue(''))]
        .map(text, text.contains('\n') ? text.findAll('\\S([^\\n]*\\S)?') : text.findAll('[^,\\s]+'))[0]
    - name: withKeys
      expression: variables.withPairs.map(pair, pair.split('=', 2)[0])
    - name: withValues
      expression: variables.withPairs.map(pair, pair.split('=', 2)[1])
    - name: offer
      expression: string(variables.annotations[?'rtcfg.dvext.io/inject-offer'].orValue('')).findAll('[^,\\s]+')
    - name: namedPort
      expression: string(variables.annotations[?'rtcfg.dvext.io/inject-port'].orValue(''))
    - name: namedFolders
      expression: >-
        string(variables.annotations[?'rtcfg.dvext.io/inject-folders'].orValue(variables.hasRecipe ? '' : '/run/configurator'))
        .findAll('[^,\\s]+')
    - name: namedEdits
      expression: string(variables.annotations[?'rtcfg.dvext.io/inject-edits'].orValue('')).findAll('[^,\\s]+')
    - name: namedRequests
      expression: string(variables.annotations[?'rtcfg.dvext.io/inject-requests'].orValue('')).findAll('[^,\\s]+')
    - name: namedLimits
      expression: string(variables.annotations[?'rtcfg.dvext.io/inject-limits'].orValue('')).findAll('[^,\\s]+')
    - name: ownPaths
      expression: "['/configurator', '/etc/configurator', '/var/lib/configurator', '/configurator-pod']"
    # What is wrong with the label or an annotation, whatever the pod is like. Empty if nothing is.
    - name: mistake
      expression: >-
        variables.hasRecipe && !(variables.label.substring(size('recipe.')) in variables.recipeNames)
        ? variables.label + ' is not a recipe that can be injected; those are ' + variables.recipeNames.join(', ')
        : variables.label == 'true' || !variables.label.matches('^[a-z0-9][a-z0-9.-]*$')
        ? "the label's value must be the name of the ConfigMap that holds the service config, or recipe.NAME, such as recipe.redis"
        : size(variables.withPairs) > 0 && !variables.hasRecipe
        ? 'rtcfg.dvext.io/inject-with needs a label such as recipe.redis; a config in a ConfigMap has `with` for that'
        : variables.withPairs.exists(index, pair, !pair.matches('^[a-z_]+=[ -~]+$') || variables.withKeys.indexOf(variables.withKeys[index]) != index)
        ? 'rtcfg.dvext.io/inject-with must be written as port=6380,tls=true, with each key once'
        : variables.withKeys.exists(key, !(key in variables.recipe.settings))
        ? 'rtcfg.dvext.io/inject-with names a setting that the recipe lacks; it has ' + variables.recipe.settings.map(key, string(key)).join(', ')
        : variables.withKeys.exists(index, key,
          string(variables.recipe.settings[key]).matches('^(/|PATH$)') && !variables.withValues[index].matches('^/[A-Za-z0-9/_.-]*$'))
        ? 'a path in rtcfg.dvext.io/inject-with must start with / and have only letters, digits and /_.-'
        : size(variables.offer) > 0 && !variables.recipe.canOffer
        ? 'rtcfg.dvext.io/inject-offer is for the recipes ' + variables.recipeNames.filter(name, variables.recipes[name].canOffer).join(', ') +
          '; a config in a ConfigMap has `offer` for that'
        : variables.offer.exists(word, !word.matches('^[A-Za-z0-9_*][A-Za-z0-9_.*-]{0,127}$') || word in ['true', 'false'])
        ? 'rtcfg.dvext.io/inject-offer must be all, or names and patterns such as work_mem,log_*'
        : !(variables.annotations[?'rtcfg.dvext.io/inject-run-from'].orValue('app') in ['app', 'configurator'])
        ? 'rtcfg.dvext.io/inject-run-from must be app or configurator'
        : !(variables.annotations[?'rtcfg.dvext.io/inject-share-processes'].orValue('true') in ['true', 'false'])
        ? 'rtcfg.dvext.io/inject-share-processes must be true or false'
        : !(variables.annotations[?'rtcfg.dvext.io/inject-in-memory'].orValue('true') in ['true', 'false'])
        ? 'rtcfg.dvext.io/inject-in-memory must be true or false'
        : variables.namedPort != '' && (!variables.namedPort.matches('^[1-9][0-9]{0,4}$') || int(variables.namedPort) > 65535)
        ? 'rtcfg.dvext.io/inject-port must be from 1 to 65535'
        : (variables.namedFolders + variables.namedEdits).exists(path, !path.matches('^(/[^/]+)+$') || path in variables.ownPaths)
        ? "rtcfg.dvext.io/inject-folders and inject-edits must be absolute paths with no slash at the end, and none of the sidecar's own"
        : (variables.namedRequests + variables.namedLimits).exists(pair,
          !pair.matches('^(cpu|memory|ephemeral-storage)=[^=]+$') || !isQuantity(pair.split('=')[1]))
        ? 'rtcfg.dvext.io/inject-requests and inject-limits must be written as cpu=5m,memory=16Mi'
        : variables.namedLimits.exists(pair, pair.startsWith('memory=') && quantity(pair.split('=')[1]).isLessThan(quantity('8Mi')))
        ? 'the memory in rtcfg.dvext.io/inject-limits must be at least 8Mi, such as memory=64Mi'
        : variables.namedRequests.exists(asked, variables.namedLimits.exists(limit,
          asked.split('=')[0] == limit.split('=')[0] && quantity(limit.split('=')[1]).isLessThan(quantity(asked.split('=')[1]))))
        ? 'a request in rtcfg.dvext.io/inject-requests is over its limit in inject-limits'
        : ''
  validations:
    - expression: variables.mistake == ''
      messageExpression: "'cannot add the sidecar for the label rtcfg.dvext.io/inject: ' + variables.mistake"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: configurator-inject-warning
  labels: {app.kubernetes.io/name: configurator}
spec:
  failurePolicy: Ignore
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
  validations:
    - expression: "!object.metadata.?annotations[?'rtcfg.dvext.io/not-injected'].hasValue()"
      messageExpression: "'the pod runs without the sidecar: ' + object.metadata.annotations['rtcfg.dvext.io/not-injected']"
---
# The init container configurator-seed has copied files of the image that the pod was made with.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: configurator-inject-image
  labels: {app.kubernetes.io/name: configurator}
spec:
  failurePolicy: Ignore
  matchConstraints:
    objectSelector:
      matchExpressions:
        - {key: rtcfg.dvext.io/inject, operator: Exists}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  validations:
    - expression: >-
        !object.spec.?initContainers.orValue([]).exists(container, container.name == 'configurator-seed') ||
        object.spec.containers.all(index, container,
          container.image == oldObject.spec.containers[index].image ||
          !container.?volumeMounts.orValue([]).exists(mount, mount.name.startsWith('configurator-shared-')))
      message: the app has a copy of files of its present image, so replace the pod instead of changing its image
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: configurator-inject
  labels: {app.kubernetes.io/name: configurator}
spec:
  policyName: configurator-inject
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: configurator-inject-image
  labels: {app.kubernetes.io/name: configurator}
spec:
  policyName: configurator-inject-image
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: configurator-inject-warning
  labels: {app.kubernetes.io/name: configurator}
spec:
  policyName: configurator-inject-warning
  validationActions: [Warn]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: configurator-inject-workloads
  labels: {app.kubernetes.io/name: configurator}
spec:
  policyName: configurator-inject-workloads
  validationActions: [Deny]
