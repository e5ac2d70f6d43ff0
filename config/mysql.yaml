# yaml-language-server: $schema=schema.json
#
# MySQL and MariaDB: the slow and the general log, and the connection limit. Each goes back to what it was before it was
# set, and is set again after a restart. It is tested on MariaDB.
#
# The commands need the `mariadb` or `mysql` client, so run the sidecar from the server's own image. If the user has a
# password, give the sidecar MYSQL_PWD. A command takes 11 MB of memory beside the sidecar's own.
#
# Clients could take every connection that a `max_connections` of ours allows, and lock out its undo. So one client stays
# connected while it is set, and a limit below the number of open connections is refused.
#
# The server gives `long_query_time` to a session when it connects, and MariaDB `slow_query_log` too.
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
    client() {
      "$(command -v mariadb || echo mysql)" --host="$MYSQL_HOST" --port="$MYSQL_TCP_PORT" --user="$MYSQL_USER" \
        --skip-column-names "$@"
    }

    sql() {
      client --execute="$1"
    }

    fail() {
      echo "$*" >&2
      exit 1
    }

    get_global() {
      row=$(sql "SHOW GLOBAL VARIABLES WHERE Variable_name = '${1:-$CONFIGURATOR_PARAMETER}'") || exit
      [ -n "$row" ] || fail "the server has no variable ${1:-$CONFIGURATOR_PARAMETER}"
      echo "$row" | cut -f 2
    }

    # Takes the value. Outside strict mode, one that is out of range is cut to fit and is no error.
    set_global() {
      statement="SET SESSION sql_mode = STRICT_ALL_TABLES; SET GLOBAL $CONFIGURATOR_PARAMETER = $(literal "$1");"
      if [ -n "$CONFIGURATOR_UNDO" ]; then
        sql "$statement" 2>/dev/null || { use_way_in "$statement"; sql "$statement"; } || exit
        [ "$CONFIGURATOR_PARAMETER" != max_connections ] || close_way_in
      elif [ "$CONFIGURATOR_PARAMETER" = max_connections ]; then
        check_room "$1"
        open_way_in "$statement"
      else
        check_side_effect "$1"
        sql "$statement"
      fi
    }

    # A number must have no quotes, and other text needs them.
    literal() {
      if echo "$1" | grep -Eqx -e '-?[0-9]+(\.[0-9]+)?'; then
        echo "$1"
      else
        printf "'%s'\n" "$(printf '%s' "$1" | sed "s/['\\\\]/&&/g")"
      fi
    }

    # Each of these two switches also turns the other, which no undo would turn back.
    check_side_effect() {
      case $CONFIGURATOR_PARAMETER=$(echo "$1" | tr a-z A-Z) in
        super_read_only=ON | super_read_only=1)
          [ "$(get_global read_only)" = ON ] || fail 'this would also turn read_only on; set that as well' ;;
        read_only=OFF | read_only=0)
          [ "$(get_global super_read_only 2>/dev/null)" != ON ] || fail 'this would also turn super_read_only off; set that first' ;;
      esac
    }

    check_room() {
      if [ "$1" -gt "${CONFIGURATOR_PREVIOUS:-0}" ]; then
        sql 'DO 1' 2>/dev/null || use_way_in "$statement"
        return
      fi
      row=$(sql "SHOW GLOBAL STATUS LIKE 'Threads_connected'") || exit
      open=$(echo "$row" | cut -f 2)
      [ "$open" -le "$1" ] || fail "$open connections are open, so with a limit of $1 not even root could log in"
    }

    # The way in is a client that stays connected, and runs what is written to this pipe.
    way_in=/dev/shm/configurator-mysql-$MYSQL_TCP_PORT

    # Runs this statement as the client's first.
    open_way_in() {
      close_way_in
      mkfifo -m 600 "$way_in" || exit
      answer=$(
        exec 2>/dev/null
        { feed_client "$1" 0<>"$way_in" | client --unbuffered --skip-reconnect 2>&1 & } | sed '/^open$/q'
      )
      [ "$(echo "$answer" | tail -n 1)" = open ] || fail "$answer"
    }

    # The idle statement ends both the client and this loop once the server has gone.
    feed_client() {
      echo "SET SESSION wait_timeout = 3600; $1 SELECT 'open';"
      while echo 'DO 1;'; do
        timeout 30 cat
      done
    }

    use_way_in() {
      [ -p "$way_in" ] || return 0
      printf '%s\n' "$1" 1<>"$way_in"
      sleep 0.2
    }

    close_way_in() {
      [ ! -p "$way_in" ] || echo 'KILL CONNECTION_ID();' 1<>"$way_in"
      rm -f "$way_in"
    }
parameters:
  slow_query_log:
    type: enum
    values: ["ON", "OFF"]
    description: Log the queries that take longer than long_query_time
    get: &get eval "$FUNCTIONS"; get_global
    set: &set eval "$FUNCTIONS"; set_global "$CONFIGURATOR_VALUE"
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
