{{/* Parts that the policies for the label rtcfg.dvext.io/inject share. */}}

{{/* The version of MutatingAdmissionPolicy that the cluster serves. */}}
{{- define "configurator.injection.apiVersion" -}}
{{- $kubernetes := .Capabilities.KubeVersion.Version }}
{{- if semverCompare "<1.34.0-0" $kubernetes }}
{{- fail "injection needs MutatingAdmissionPolicy, from Kubernetes 1.34 on; use `configurator inject` instead" }}
{{- end -}}
admissionregistration.k8s.io/{{ ternary "v1beta1" "v1" (semverCompare "<1.36.0-0" $kubernetes) }}
{{- end }}

{{/* The new pods that ask for the sidecar. */}}
{{- define "configurator.injection.labelledPods" -}}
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
{{- end }}

{{/* The variables that read the label and the annotations from the variable `metadata`, up to the `mistake` in them. */}}
{{- define "configurator.injection.settings" -}}
{{- $recipes := (.Files.Get "files/injection.json" | fromJson).recipes -}}
- name: label
  expression: string(variables.metadata.labels['rtcfg.dvext.io/inject'])
- name: annotations
  expression: variables.metadata.?annotations.orValue({})
- name: hasRecipe
  expression: variables.label.startsWith('recipe.')
- name: recipeNames
  expression: {{ keys $recipes | sortAlpha | toJson | squote }}
# What each recipe needs. A config in a ConfigMap cannot be read here, so the first entry stands for any.
# CEL wants the values of a map to have one type, hence dyn().
- name: recipes
  expression: >-
    {
      '': {
        'image': dyn(''), 'settings': dyn({}), 'process': dyn(true), 'commands': dyn(true), 'secrets': dyn(false),
        'mebibytes': dyn(64), 'paths': dyn([]), 'editable': dyn([]), 'placeholders': dyn([]), 'canOffer': dyn(false)
      },
      {{- range $name, $recipe := $recipes }}
      '{{ $name }}': {
        {{- range $key, $value := $recipe }}
        '{{ $key }}': dyn({{ toJson $value }}),
        {{- end }}
      },
      {{- end }}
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
{{- end }}
