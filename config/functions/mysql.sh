# shellcheck shell=sh
# Reads and sets the global variables of MySQL and MariaDB. It needs mysql-login.sh.

get_global() {
  row=$(sql "SHOW GLOBAL VARIABLES WHERE Variable_name = '${1:-$CONFIGURATOR_PARAMETER}'") || exit
  [ -n "$row" ] || fail "the server has no variable ${1:-$CONFIGURATOR_PARAMETER}"
  echo "$row" | cut -f 2
}

# Takes the value. Outside strict mode, one that is out of range is cut to fit and is no error.
set_global() {
  statement="SET SESSION sql_mode = STRICT_ALL_TABLES; SET GLOBAL $CONFIGURATOR_PARAMETER = $(literal "$1");"
  if [ -n "${CONFIGURATOR_UNDO:-}" ]; then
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
  case $CONFIGURATOR_PARAMETER=$(echo "$1" | tr onf ONF) in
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
