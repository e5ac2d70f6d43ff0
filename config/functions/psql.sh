# shellcheck shell=sh disable=SC2030,SC2031
# Finds a login that psql can use, and remembers it. It needs app.sh and passwords.sh.
#
# PGHOST, PGPORT, PGUSER and PGDATABASE are what the config gives, and empty where it gives nothing. The rest comes from
# the program's own file:
#   PROGRAM           its name
#   LOGIN_ADVICE      what to do if no login works; a long one pushes the cause out of the report
#   check_app         ends the command if nobody should log in yet
#   own_port          prints its port, if it can tell
#   login_users       prints the users to try at $host
#   login_databases   prints the databases to try
#   login_passwords   prints the passwords that $user may have
#   check_login       runs psql, and fails with the reason if the login is of no use

# The status with which psql ends if it has no connection.
NO_CONNECTION=2

# A config's own commands get the login too.
psql() {
  with_login check_login >/dev/null && with_login psql "$@"
}

# with_login COMMAND...: runs the command with psql's variables set. It looks for a login once for each of the app's
# processes, and again if that login stops working.
with_login() (
  unset -f psql
  # The app's variables may be meant for another server.
  unset PGHOSTADDR PGSERVICE PGTARGETSESSIONATTRS PGREQUIRESSL PGREQUIREAUTH PGREQUIREPEER PGCHANNELBINDING \
    PGSSLNEGOTIATION PGGSSENCMODE
  [ -n "${PGSSLMODE:-}" ] || unset PGSSLROOTCERT

  situation="${CONFIGURATOR_PID:-} ${PGHOST:-} ${PGPORT:-} ${PGUSER:-} ${PGDATABASE:-} ${WITH_TLS:-}"
  recall_login
  if [ "$found_in" = "$situation" ]; then
    as_login "$@" && exit
    status=$?
    [ $status = $NO_CONNECTION ] || exit $status
  fi
  find_login
  remember_login
  as_login "$@"
)

as_login() (
  case ${WITH_TLS:-} in
    true) PGSSLMODE=${PGSSLMODE:-require} ;;
    false) PGSSLMODE=disable ;;
    *) PGSSLMODE=${PGSSLMODE:-prefer} ;;
  esac
  export PGSSLMODE PGHOST="$host" PGPORT="$port" PGUSER="$user" PGDATABASE="$database" PGPASSWORD="$password"
  "$@"
)

remember_login() {
  may_remember_password "$password" || return 0
  [ -z "$password" ] || remember password "$password"
  remember login "$(printf '%s\n' "$situation" "$host" "$port" "$user" "$database" "${password:+with a password}")"
}

recall_login() {
  rest=$(recall login)$LINE_BREAK
  for field in found_in host port user database password; do
    eval "$field=\${rest%%\"\$LINE_BREAK\"*}"
    rest=${rest#*"$LINE_BREAK"}
  done
  [ -z "$password" ] || password=$(recall password)
  : "${found_in:=}"
}

# Sets host, port, user, database and password, or else ends the command with what it has tried.
find_login() {
  command -v psql >/dev/null ||
    fail "the sidecar's image has no psql; give it one that has, as with \`kubectl set image WORKLOAD configurator=postgres:17-alpine\`"
  check_password_file
  check_app || exit
  addresses=$(login_addresses)
  [ -n "$addresses" ] ||
    fail "connection refused: $PROGRAM has no port or socket that the sidecar can reach; give host and port under \`with\`"

  earlier_user=$user earlier_password=$password
  refused=$LINE_BREAK reasons=
  try_each "$addresses" try_address && return
  {
    echo "cannot log in to $PROGRAM at $(printf '%s' "$addresses" | tr ' \n' ': ')"
    printf '%s' "$reasons" | distinct
    echo "$LOGIN_ADVICE"
  } >&2
  exit $NO_CONNECTION
}

# Prints `HOST PORT` for each way in. Sockets come first, since they often need no password.
login_addresses() (
  wanted_port=${PGPORT:-$(own_port)}
  if [ -n "${PGHOST:-}" ]; then
    echo "$PGHOST ${wanted_port:-$(app_ports | head -n 1)}"
    exit
  fi
  {
    [ "${WITH_TLS:-}" = true ] || socket_addresses
    app_addresses
  } | grep " ${wanted_port:-[0-9]*}\$" || [ -z "${PGPORT:-}" ] || echo "127.0.0.1 $PGPORT"
)

socket_addresses() {
  app_sockets | grep '/\.s\.PGSQL\.[0-9]*$' | while IFS= read -r socket; do
    # /var/run is often a link to /run, which would lead out of the app's root.
    for path in "$(app_path "$socket")" "$(app_path "${socket#/var}")"; do
      if [ -S "$path" ]; then
        printf '%s\n' "${path%/*} ${path##*.}"
        break
      fi
    done
  done
}

# try_each LINES FUNCTION: calls the function with one line after another, until it succeeds.
try_each() {
  [ -n "$1" ] || return 1
  "$2" "${1%%"$LINE_BREAK"*}" && return
  case $1 in
    *"$LINE_BREAK"*) try_each "${1#*"$LINE_BREAK"}" "$2" ;;
    *) return 1 ;;
  esac
}

try_address() {
  host=${1% *} port=${1##* }
  try_each "${PGUSER:-$(login_users | distinct)}" try_user
}

try_user() {
  user=$1 obstacle=database
  try_each "${PGDATABASE:-$(login_databases | distinct)}" try_database
}

# A server does not log a client that leaves when it is asked for a password. So the first try has none.
try_database() {
  [ "$obstacle" = database ] || return 1
  database=$1 password=
  try_login && return
  [ "$obstacle" = password ] || return 1
  passwords=$(candidate_passwords | distinct)
  [ -n "$passwords" ] || reasons="${reasons}as $user: it needs a password, and no variable or file gives one$LINE_BREAK"
  try_each "$passwords" try_password
}

candidate_passwords() {
  # A Secret may be rotated long before the server is.
  [ "$user" != "$earlier_user" ] || printf '%s\n' "$earlier_password"
  given_password || login_passwords
}

# Each wrong password is a line in the server's log, so none is tried twice.
try_password() {
  [ "$obstacle" = password ] || return 1
  case $refused in
    *"$LINE_BREAK$user $1$LINE_BREAK"*) return 1 ;;
  esac
  password=$1
  try_login && return
  [ "$obstacle" != password ] || refused="$refused$user $1$LINE_BREAK"
  return 1
}

# If it fails, it adds to `reasons`, and sets `obstacle` to what is worth changing: password, database or other.
try_login() {
  answer=$(export LC_ALL=C PGCONNECT_TIMEOUT=3; as_login check_login 2>&1) && return
  # psql may have tried both with TLS and without.
  reason=$(printf '%s\n' "$answer" | grep password | head -n 1)
  reason=${reason:-${answer%%"$LINE_BREAK"*}}
  case $reason in
    *'no password supplied'*) obstacle=password; return 1 ;;
    *password* | *'SASL authentication failed'*) obstacle=password ;;
    *'database "'*) obstacle=database ;;
    *) obstacle=other ;;
  esac
  reasons="${reasons}as $user: ${reason#*FATAL:  }$LINE_BREAK"
  return 1
}
