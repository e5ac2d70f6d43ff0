# shellcheck shell=sh
# Reads and sets the global variables of MySQL and MariaDB. It needs mysql-login.sh.

# SELECT prints a switch as a number, and SHOW cuts long text.
get_global() (
  name=${1:-$CONFIGURATOR_PARAMETER}
  rows=$(sql "SHOW GLOBAL VARIABLES WHERE Variable_name = '$name' AND Value IN ('ON', 'OFF'); SELECT @@GLOBAL.$name" --raw) || exit
  case $rows in
    "$name"?ON"$LINE_BREAK"*) echo ON ;;
    "$name"?OFF"$LINE_BREAK"*) echo OFF ;;
    *) printf '%s\n' "$rows" ;;
  esac
)

# Outside strict mode, a value that is out of range is cut to fit and is no error.
STRICT='SET SESSION sql_mode = STRICT_ALL_TABLES;'

# Takes the value.
set_global() {
  statement="$STRICT SET GLOBAL $CONFIGURATOR_PARAMETER = $(literal "$1");"
  if [ -n "${CONFIGURATOR_UNDO:-}" ]; then
    sql "$statement" 2>/dev/null || { use_way_in "$statement"; sql "$statement"; } || exit
    [ "$CONFIGURATOR_PARAMETER" != max_connections ] || close_way_in
  elif [ "$CONFIGURATOR_PARAMETER" = max_connections ]; then
    check_room "$1"
    open_way_in "$statement"
  else
    check_side_effect "$1"
    set_if_undoable
  fi
  [ "$CONFIGURATOR_PARAMETER" != innodb_buffer_pool_size ] || await_pool_size "$1"
}

# MySQL resizes the pool in the background, and shows the old size until it has finished.
await_pool_size() {
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    [ "$(sql "SELECT @@GLOBAL.innodb_buffer_pool_size = $(literal "$1")")" = 0 ] || return 0
    sleep 0.5
  done
}

# A server can start with a value that SET refuses. So this first sets the value that it has, on a line of its own.
set_if_undoable() {
  error=$(sql "$STRICT SET GLOBAL $CONFIGURATOR_PARAMETER = @@GLOBAL.$CONFIGURATOR_PARAMETER;$LINE_BREAK$statement" 2>&1) && return
  case $error in
    *'ERROR 1210 '*' at line 1: '* | *'ERROR 1231 '*' at line 1: '*)
      fail "the server would refuse an undo to the value that it has now: ${error##*' at line 1: '}" ;;
    # MariaDB's client repeats the statement first.
    --------*) fail "${error##*--------"$LINE_BREAK$LINE_BREAK"}" ;;
    *) fail "$error" ;;
  esac
}

# A number and NULL must have no quotes, and other text needs them.
literal() {
  case $CONFIGURATOR_PARAMETER in
    *_size | *_packet) size_in_bytes "$1" && return ;;
  esac
  case ${1#-} in
    NULL) printf '%s\n' "$1" ;;
    *[\'\\]*) printf "'%s'\n" "$(printf '%s' "$1" | sed "s/['\\]/&&/g")" ;;
    '' | *[!0-9.]* | *.*.* | .* | *.) printf "'%s'\n" "$1" ;;
    *) printf '%s\n' "$1" ;;
  esac
}

# Prints 64M as a product, which the server checks for overflow. Fails for what is no number with such a suffix.
size_in_bytes() (
  number=${1%[KMG]*}
  case $number in
    '' | *[!0-9]*) exit 1 ;;
  esac
  case ${1#"$number"} in
    K | KB) echo "$number * 1024" ;;
    M | MB) echo "$number * 1048576" ;;
    G | GB) echo "$number * 1073741824" ;;
    *) exit 1 ;;
  esac
)

# Each of these can move another variable, which no undo would move back.
check_side_effect() {
  case $CONFIGURATOR_PARAMETER=$1 in
    super_read_only=[Oo][Nn] | super_read_only=1)
      [ "$(get_global read_only)" = ON ] || fail 'this would also turn read_only on; set that as well' ;;
    read_only=[Oo][Ff][Ff] | read_only=0)
      [ "$(get_global super_read_only 2>/dev/null)" != ON ] || fail 'this would also turn super_read_only off; set that first' ;;
    innodb_io_capacity=*) check_bound "$1" '<=' innodb_io_capacity_max ;;
    innodb_io_capacity_max=*) check_bound "$1" '>=' innodb_io_capacity ;;
    innodb_max_dirty_pages_pct_lwm=*) check_bound "$1" '<=' innodb_max_dirty_pages_pct ;;
    innodb_max_dirty_pages_pct=*) check_bound "$1" '>=' innodb_max_dirty_pages_pct_lwm ;;
    binlog_cache_size=* | binlog_stmt_cache_size=*) check_bound "$1" '<=' "max_$CONFIGURATOR_PARAMETER" ;;
    max_binlog_*cache_size=*) check_bound "$1" '>=' "${CONFIGURATOR_PARAMETER#max_}" ;;
    max_join_size=*)
      follows=$(sql 'SELECT @@GLOBAL.sql_big_selects = (@@GLOBAL.max_join_size = 18446744073709551615)') || exit
      [ "$follows" = 1 ] || fail 'this would also reset sql_big_selects, which has a value of its own' ;;
  esac
}

# check_bound VALUE COMPARISON VARIABLE
check_bound() {
  bound=$(sql "SELECT @@GLOBAL.$3 FROM DUAL WHERE NOT $(literal "$1") $2 @@GLOBAL.$3") || exit
  [ -z "$bound" ] || fail "$CONFIGURATOR_PARAMETER must be $2 $3, which is $bound; set that first"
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
way_in=${MEMORY_PREFIX%+}.way-in

# Runs this statement as the client's first.
open_way_in() {
  close_way_in
  mkfifo -m 600 "$way_in" || exit
  answer=$(
    exec 2>/dev/null
    { feed_client "$1" 0<>"$way_in" | client --unbuffered --skip-reconnect 2>&1 & } | copy_until_open
  )
  [ "$(echo "$answer" | tail -n 1)" = open ] || fail "$answer"
}

# BusyBox's sed would wait for the next line.
copy_until_open() {
  while IFS= read -r line; do
    printf '%s\n' "$line"
    [ "$line" != open ] || break
  done
}

# The idle statement ends both the client and this loop once the server has gone.
feed_client() {
  printf '%s\n' "$1 SELECT 'open';"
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
