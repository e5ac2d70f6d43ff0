# yaml-language-server: $schema=schema.json
#
# Envoy: the level of all loggers, or of any one, through the admin interface. `logger.NAME` wins over `log_level`, and
# each logger goes back to the level that it had.
#
# Give Envoy an `admin` address on 127.0.0.1, with the port 9901. Istio's proxy has one on 15000, which the recipe finds.
#
# The commands need sh and awk. Configurator's image has them, and `inject` and the label bring them to an image
# that has no shell. A command takes a few MB of memory beside the sidecar's own.
service: envoy
# Knowing the process lets levels be set again after Envoy has restarted.
process:
  name: '^envoy$'
timeout: 10s
functions: [app.sh, passwords.sh, envoy.sh]
parameters:
  log_level:
    type: enum
    values: &levels [trace, debug, info, warning, error, critical, "off"]
    description: The level of all loggers, but for those that logger.NAME sets
    get: get_override '*'
    effective: get_level '*'
    set: set_override '*' "$CONFIGURATOR_VALUE"
    unset: unset_override '*'
  logger.*:
    key: '[A-Za-z0-9_]+'
    members: [main]
    type: enum
    values: *levels
    description: The level of this logger, as in logger.http, logger.router or logger.rbac
    get: get_override "$CONFIGURATOR_KEY"
    effective: get_level "$CONFIGURATOR_KEY"
    set: set_override "$CONFIGURATOR_KEY" "$CONFIGURATOR_VALUE"
    unset: unset_override "$CONFIGURATOR_KEY"
