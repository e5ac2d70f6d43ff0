# yaml-language-server: $schema=schema.json
#
# Spring Boot: the level of any logger, through the actuator.
#
# Expose the endpoint with management.endpoints.web.exposure.include=loggers. The sidecar can run from its own image.
# It runs no command, so it needs no more memory than its own.
service: spring-boot
# Knowing the process lets levels be set again after the app has restarted.
process:
  name: '^java$'
timeout: 10s
parameters:
  logger.*:
    key: '[\w.$-]+'
    members: [ROOT]
    type: enum
    values: [TRACE, DEBUG, INFO, WARN, ERROR, "OFF"]
    description: The level of this logger, as in logger.com.example.shop or logger.ROOT
    get:
      steps:
        # ROOT always exists, so a 404 here means that the endpoint is not exposed.
        - http: {url: 'http://127.0.0.1:8080/actuator/loggers/ROOT'}
        # The actuator would not tell what these had before, so no undo could restore it. The comments are for the error.
        - http: {url: 'http://127.0.0.1:8080/actuator/loggers/{{ key }}', status: [200, 404]}
          match: >-
            {%- if key | upper == "ROOT" and key != "ROOT" -%}
            (?x) ^ROOT$ # the root logger is logger.ROOT, in capitals
            {%- else -%}
            (?x) "effectiveLevel" | ^$ | "status":404 # a logger and not a group; set each of a group's members
            {%- endif -%}
        # A logger that the app has not used yet is a 404, and `set` makes it. One that inherits its level has null, or
        # no configuredLevel at all. In each case the capture is empty, which goes back as null.
        - http: {url: 'http://127.0.0.1:8080/actuator/loggers/{{ key }}', status: [200, 404]}
          match: '(?s)^(?:.*"configuredLevel"\s*:\s*"(\w+)")?'
    effective:
      http: {url: 'http://127.0.0.1:8080/actuator/loggers/{{ key }}'}
      match: '"effectiveLevel"\s*:\s*"(\w+)"'
    set:
      http:
        url: 'http://127.0.0.1:8080/actuator/loggers/{{ key }}'
        headers: {Content-Type: application/json}
        body: '{"configuredLevel": {{ (value or none) | tojson }}}'
