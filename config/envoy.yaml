# yaml-language-server: $schema=schema.json
#
# Envoy: the level of any logger, through the admin interface. Each goes back to the level that it had.
#
# This recipe has not met the real program: it is tested against a server that follows Envoy's documented API.
#
# Give Envoy an `admin` address on 127.0.0.1. Istio's proxy has one, on port 15000. The sidecar can run from its own
# image. It runs no command, so it needs no more memory than its own.
service: envoy
# Knowing the process lets levels be set again after Envoy has restarted.
process:
  name: '^envoy$'
timeout: 10s
parameters:
  logger.*:
    key: '\w+'
    members: [main]
    type: enum
    values: [trace, debug, info, warning, error, critical, "off"]
    description: The level of this logger, as in logger.http, logger.router or logger.rbac
    # A name that is not listed fails here. So `logger.level` never reaches `set`, where it would change all loggers.
    get:
      # Some versions answer a request that changes nothing with 404, and list the loggers all the same.
      http: {url: 'http://127.0.0.1:9901/logging', method: POST, status: [200, 404]}
      match: '(?m)^  {{ key }}: (\w+)'
    set:
      http: {url: 'http://127.0.0.1:9901/logging?{{ key }}={{ value }}', method: POST}
