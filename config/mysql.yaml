# yaml-language-server: $schema=schema.json
#
# MySQL and MariaDB: the slow and the general log, and the connection limit. Each goes back to what it was before it was
# set, and is set again after a restart. It is tested on MariaDB.
#
# The commands need the `mariadb` or `mysql` client, so run the sidecar from the server's own image. If the user has a
# password, give the sidecar MYSQL_PWD. A command takes 11 MB of memory beside the sidecar's own.
#
# A session reads `long_query_time` when it connects, so those that are open keep the old value. In MariaDB they keep the
# old `slow_query_log` too.
service: mysql
process:
  name: '^(mysqld|mariadbd)$'
  exclude: ' (-V|--version|--help|--bootstrap|--initialize\S*|--validate-config)( |$)'
timeout: 10s
env:
  MYSQL_HOST: 127.0.0.1
  MYSQL_TCP_PORT: '3306'
  MYSQL_USER: root
  FUNCTIONS: |
    sql() {
      client=$(command -v mariadb || echo mysql)
      "$client" --host="$MYSQL_HOST" --port="$MYSQL_TCP_PORT" --user="$MYSQL_USER" --skip-column-names --execute="$1"
    }

    get_global() {
      row=$(sql "SHOW GLOBAL VARIABLES WHERE Variable_name = '$CONFIGURATOR_PARAMETER'") || exit
      echo "$row" | cut -f 2
    }

    # Outside strict mode, a value that is out of range is cut to fit and is no error.
    set_global() {
      sql "SET SESSION sql_mode = STRICT_ALL_TABLES; SET GLOBAL $CONFIGURATOR_PARAMETER = $1"
    }
parameters:
  # Not booleans, which would go back to off even where the log had been on.
  slow_query_log:
    type: enum
    values: ["ON", "OFF"]
    description: Log the queries that take longer than long_query_time
    get: &get eval "$FUNCTIONS"; get_global
    set: &set eval "$FUNCTIONS"; set_global {{ value }}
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
