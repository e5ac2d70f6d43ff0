# yaml-language-server: $schema=schema.json
#
# Prometheus: rule files from the ConfigMaps that are labelled prometheus_rule=1. One that promtool refuses is left out,
# and the others arrive.
#
# The recipe finds the config, the port and the route prefix on Prometheus's command line. While there are rules, it keeps
# their folder in the config's `rule_files`. On a read-only mount it edits the copy that `inject` and the label make. It
# reloads by /-/reload if Prometheus has --web.enable-lifecycle, and otherwise by a HUP.
#
# A hand-written pod needs shareProcessNamespace, Prometheus's user and one emptyDir at /run/configurator in both
# containers. With --web.enable-lifecycle and this line in prometheus.yml, the emptyDir is enough:
#
#   rule_files: [/run/configurator/rules/*]
#
# The service account needs `list` and `watch` on ConfigMaps. `check` needs promtool, so run the sidecar from
# Prometheus's own image. promtool takes 35 MB of memory beside the sidecar's own, and more for large rule files.
service: prometheus
process: {name: '^prometheus$', exclude: ' (--version|--help|-h)( |$)', optional: true}
editable: '^/etc/prometheus$|/prometheus\.ya?ml$'
timeout: 60s
# The config may be replaced, and loaded without the rules, at any time.
drift: {every: 10s, action: repair}
interpreter: sh -ec
functions: [app.sh, blocks.sh, copies.sh, prometheus-config.sh, prometheus.sh]
env:
  RULES: /run/configurator/rules
sources:
  rules: {kind: ConfigMap, selector: prometheus_rule=1}
files:
  - path: /run/configurator/rules
    from: rules
    # No object has an underscore in its name, so no two get the same file.
    name: '{{ object.metadata.namespace }}_{{ object.metadata.name }}_{{ key }}'
check: check_rules
reload: load_rules
verify: {run: verify_rules, timeout: 30s}
