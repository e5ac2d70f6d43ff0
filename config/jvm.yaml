# yaml-language-server: $schema=schema.json
#
# Any HotSpot JVM from Java 8 on: the level of any logger of Logback, Log4j 2 or java.util.logging, in any class loader.
# The app needs no preparation, and its image no more than a JRE.
#
# When someone first asks for a level, the sidecar loads a small Java agent into the JVM, by its attach mechanism. The
# agent is one daemon thread, which opens no port and stays until the JVM exits, as does its jar in /tmp. Java 21 and later
# log a warning about it, which -XX:+EnableDynamicAgentLoading turns off.
#
# - The JVM needs a writable /tmp, and the module java.instrument. `inject` and the label mount an emptyDir at /tmp if the
#   root is read-only. The sidecar must run as the JVM's user, or as root.
# - A JVM gets the attach signal only once it is known to take it. A change is Waiting until then, and until the app has
#   set up its logging. In its first two minutes, a JVM is also given time to start a framework that is on its class path.
# - A level is set in each of the JVM's frameworks, and in each JVM of the pod. `with: {command: shop.jar}` picks the JVMs
#   that have this text in their command line.
# - `configurator get jvm` lists the loggers that have a level of their own. Name any other to read it.
# - A level is refused if each appender is known to drop its lines, as by a ThresholdFilter. java.util.logging's console
#   handler is lowered for as long as a level needs it. There, TRACE is FINEST, DEBUG is FINE and ERROR is SEVERE.
# - If the app resets a level, as when it reloads its logging config, the level is set again. An undo then goes back to
#   the app's new one.
#
# The commands need sh. Configurator's image has it, and `inject` and the label bring it to an image that has no shell.
service: jvm
process:
  name: '^java$'
timeout: 45s
drift: {every: 10s, action: repair}
settings:
  list: >-
    "$CONFIGURATOR_PROGRAM" jvm --pids {{ process.pids | join(",") }} list
parameters:
  logger.*:
    # No `*`: a framework would take it for a name, and log nothing more.
    key: '[^\s.*]+(\.[^\s.*]+)*'
    type: enum
    values: [TRACE, DEBUG, INFO, WARN, ERROR, "OFF"]
    description: The level of this logger, as in logger.com.example.shop or logger.ROOT
    get: >-
      "$CONFIGURATOR_PROGRAM" jvm --pids {{ process.pids | join(",") }} override -- "$CONFIGURATOR_KEY"
    effective: >-
      "$CONFIGURATOR_PROGRAM" jvm --pids {{ process.pids | join(",") }} effective -- "$CONFIGURATOR_KEY"
    set: >-
      "$CONFIGURATOR_PROGRAM" jvm --pids {{ process.pids | join(",") }} set -- "$CONFIGURATOR_KEY" "$CONFIGURATOR_VALUE"
    unset: >-
      "$CONFIGURATOR_PROGRAM" jvm --pids {{ process.pids | join(",") }} unset -- "$CONFIGURATOR_KEY"
