# yaml-language-server: $schema=schema.json
#
# Spring Boot: the level of any logger, through the actuator.
#
# Expose the endpoint with management.endpoints.web.exposure.include=loggers. The sidecar can run from its own image.
service: spring-boot
# Knowing the process lets levels be set again after the app has restarted.
process:
  name: '^java$'
timeout: 10s
parameters:
  logger.*:
    key: '[\w.$]+'
    type: enum
    values: [TRACE, DEBUG, INFO, WARN, ERROR, "OFF"]
    description: The level of this logger, as in logger.com.example.shop or logger.ROOT
    # A logger that inherits its level has null, or no configuredLevel at all. Then the capture is empty.
    get:
      http: {url: 'http://127.0.0.1:8080/actuator/loggers/{{ key }}'}
      match: '(?s)^(?:.*"configuredLevel"\s*:\s*"(\w+)")?'
    set:
      http:
        url: 'http://127.0.0.1:8080/actuator/loggers/{{ key }}'
        headers: {Content-Type: application/json}
        body: '{"configuredLevel": {{ (value or none) | tojson }}}'
