# yaml-language-server: $schema=schema.json
#
# MySQL and MariaDB: the slow and the general log, and the connection limit. Each goes back to what it was before it was
# set, and is set again after a restart.
#
# The commands need the `mariadb` or `mysql` client, so run the sidecar from the server's own image. A command takes
# 12 MB of memory beside the sidecar's own.
#
# It finds the server's socket or port, and logs in as root or the image's *_ROOT_USER. The password comes from
# MYSQL_PWD, the image's *_ROOT_PASSWORD, or the file that such a variable with _FILE names.
#
# Clients could take every connection that a `max_connections` of ours allows, and lock out its undo. So one client stays
# connected while it is set, and a limit below the number of open connections is refused.
#
# The server gives `long_query_time` to a session when it connects, and MariaDB `slow_query_log` too.
service: mysql
process:
  name: '^(mysqld|mariadbd)$'
  # Besides what is no server, the temporary ones with which the official and Bitnami's images set up their data.
  exclude: >-
    (?x) \s (-V | --version | --help | --bootstrap | --initialize\S* | --validate-config
    | --skip-networking \s --default-time-zone=SYSTEM
    | --socket=/opt/bitnami/\S+ \s --bind-address=127\.0\.0\.1 \s (.*\s)? --skip-(slave|replica)-start) (\s|$)
timeout: 10s
functions: [app.sh, passwords.sh, mysql-login.sh, mysql.sh]
# Only `with` gives these a value. The app's own may name another server, or a user with few rights.
env:
  MYSQL_HOST: ''
  MYSQL_TCP_PORT: ''
  MYSQL_USER: ''
parameters:
  slow_query_log:
    type: enum
    values: ["ON", "OFF"]
    description: Log the queries that take longer than long_query_time
    get: &get get_global
    set: &set set_global "$CONFIGURATOR_VALUE"
  general_log:
    type: enum
    values: ["ON", "OFF"]
    description: Log every statement
    get: *get
    set: *set
  long_query_time:
    type: string
    pattern: '[0-9]{1,7}(\.[0-9]{1,6})?'
    description: The seconds from which a query is slow, such as 0.5
    get: *get
    set: *set
  max_connections:
    type: integer
    min: 10
    max: 100000
    description: The most clients at once
    get: *get
    set: *set
