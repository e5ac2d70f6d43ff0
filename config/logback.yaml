# yaml-language-server: $schema=schema.json
#
# Logback: the level of any logger, through a file that it includes and scans.
#
# Mount one emptyDir at /run/configurator in both containers. In logback.xml, turn scanning on, and put the include last
# so that its levels win:
#
#   <configuration scan="true" scanPeriod="5 seconds">
#     ...
#     <include optional="true" file="/run/configurator/logback.xml"/>
#   </configuration>
#
# A change is Waiting until Logback has loaded it, which it shows by a receipt in the pod's /dev/shm. The sidecar can run
# from its own image. It runs no command, so it needs no more memory than its own.
#
# At each change Logback configures itself anew from its files. For a Spring Boot app, whose levels come from elsewhere,
# use the recipe spring-boot.
service: logback
parameters:
  logger.*:
    # Files escape nothing, so keep out what would end the attribute or name a variable.
    key: '[\w.$-]+'
    type: enum
    values: [TRACE, DEBUG, INFO, WARN, ERROR, "OFF"]
    description: The level of this logger, as in logger.com.example.shop or logger.ROOT
files:
  - path: /run/configurator/logback.xml
    template: |
      <included>
      {%- for name, level in parameters.logger | items %}
        <logger name="{{ name }}" level="{{ level }}"/>
      {%- endfor %}
        <appender name="configurator-receipt" class="ch.qos.logback.core.FileAppender">
          <file>/dev/shm/logback{{ "/run/configurator" | replace("/", "-") }}</file>
          <append>false</append>
          <encoder>
            <pattern>revision {{ revision }}</pattern>
            <outputPatternAsHeader>true</outputPatternAsHeader>
          </encoder>
        </appender>
        <logger name="configurator-receipt" level="OFF"><appender-ref ref="configurator-receipt"/></logger>
      </included>
# Logback reloads by itself, so this only waits for it. One that has never loaded the file has nothing to undo.
reload:
  read: '/dev/shm/logback{{ "/run/configurator" | replace("/", "-") }}'
  match: 'revision {{ revision }}{% if not parameters.logger %}|^${% endif %}'
