# shellcheck shell=sh
# Gives `redis`, which runs a command on the app's Redis or Valkey. It needs app.sh, passwords.sh, redis-conf.sh and
# redis-login.sh.
#
# The functions share $connection, which has the client's options one a line, $password, and the server's last $answer.
# shellcheck disable=SC2154

USUAL_PORT=6379

# redis COMMAND...: uses the connection that worked last time, and looks for one if that no longer does.
redis() (
  set +e
  find_client
  choose_server
  [ "$1 ${2:-}" != 'config set' ] || claim_server
  if ! recall_connection || { ask "$@"; is_connection_stale; }; then
    connect
    ask "$@"
  fi
  [ "$status" = 0 ] || fail "$answer"
  printf '%s\n' "$answer"
)

# Runs each line of its input as a command, and prints the answers, whether or not they are errors.
redis_each() (
  set +e
  find_client
  choose_server
  recall_connection || connect
  run_client
)

find_client() {
  for client in redis-cli valkey-cli; do
    if command -v "$client" >/dev/null; then
      return
    fi
  done
  fail "the sidecar has neither redis-cli nor valkey-cli; run it from the server's own image"
}

# Sets $CONFIGURATOR_PID. Once a pod has had several servers, one that runs alone may be the wrong one, so the first
# choice stands.
choose_server() {
  chosen=${WITH_PORT:-$(recall chosen-server)}
  if [ -z "${CONFIGURATOR_PIDS:-}" ]; then
    [ -n "${WITH_PORT:-}" ] || [ -z "$chosen" ] || listens_at "$chosen" || fail_without_chosen
  elif [ -n "${WITH_PORT:-}" ]; then
    take_server_at "$WITH_PORT" || fail_among_several "$WITH_PORT"
  elif [ -n "$chosen" ]; then
    take_server_at "$chosen" || fail_without_chosen
  else
    # An undo must reach a server that got a value while it ran alone.
    chosen=$(recall changed-server)
    if ! take_server_at "$chosen"; then
      chosen=$USUAL_PORT
      take_server_at "$chosen" || fail_among_several "$chosen"
    fi
    remember chosen-server "$chosen"
  fi
}

take_server_at() {
  for CONFIGURATOR_PID in $CONFIGURATOR_PIDS; do
    if listens_at "$1"; then
      return 0
    fi
  done
  return 1
}

listens_at() {
  server_places | grep -Fqx -e "$1"
}

# Its ports and sockets name a server across restarts.
server_places() {
  server_ports
  server_sockets
}

fail_among_several() {
  fail "several servers run here, and none on port $1; choose one by \`with: {port: PORT}\`"
}

fail_without_chosen() {
  fail "failed to connect to Redis at $chosen, the chosen one of this pod's servers; for another, give \`with: {port: PORT}\`"
}

# Notes which server gets a value. One that was chosen only for having run alone gets no more than its undo.
claim_server() {
  # Only a sidecar that sees the servers' processes chooses among them.
  ! is_untargeted || return 0
  [ -z "${WITH_PORT:-}${CONFIGURATOR_UNDO:-}" ] || return 0
  if [ -z "${CONFIGURATOR_PIDS:-}" ]; then
    name_purpose
    [ "$(recall changed-process)" != "$purpose" ] || return 0
    changed=$(server_places | sed -n 1p)
    remember changed-server "$changed"
    [ -z "$changed" ] || remember changed-process "$purpose"
  elif ! listens_at "$USUAL_PORT"; then
    fail "several servers run here, and the one at $chosen got a value while it ran alone;" \
      "unset that, and then choose a server by \`with: {port: PORT}\`"
  fi
}

# ask COMMAND...: sets $answer and $status. Without -e, the client exits 0 on a wrong password or a bad value.
ask() {
  answer=$(run_client -e "$@")
  status=$?
  return "$status"
}

# It takes the place of the shell that calls it.
run_client() {
  unset REDISCLI_AUTH VALKEYCLI_AUTH
  [ -z "$password" ] || export REDISCLI_AUTH="$password"
  IFS=$LINE_BREAK
  set -f
  # shellcheck disable=SC2086
  exec "$client" $connection "$@" 2>&1
}

is_connection_stale() {
  case $answer in
    'AUTH failed'* | 'Warning: AUTH failed'*) true ;;
    NOAUTH* | 'Could not '* | 'Error: '* | 'I/O error'*) [ "$status" != 0 ] ;;
    *) false ;;
  esac
}

# Sets $purpose to what a connection is good for: this run of this process, under these settings.
name_purpose() {
  purpose=${WITH_PORT:-},${WITH_TLS:-},${WITH_USER:-},${WITH_PASSWORD_FILE:-}
  ! is_untargeted || return 0
  read -r stat <"/proc/$CONFIGURATOR_PID/stat" || fail "failed to connect to Redis, which has exited"
  # shellcheck disable=SC2086
  set -- ${stat##*) }
  purpose="$CONFIGURATOR_PID ${20} $purpose"
}

recall_connection() {
  name_purpose
  memory=$(recall connection)
  [ "${memory%%"$LINE_BREAK"*}" = "$purpose" ] || return 1
  connection=${memory#*"$LINE_BREAK"}
  recall_password
}

recall_password() {
  # The dot keeps a line break that is part of the password.
  password=$(recall password && echo .)
  password=${password%.}
  password=${password%"$LINE_BREAK"}
}

# Finds a way to the server, logs in, and remembers both.
connect() {
  check_password_file
  dead_ends=
  # With no process to go by, the sockets, the ports and the login are all looked for in the config.
  ! is_untargeted || load_config
  first_of "$(server_addresses)" reach || fail_to_reach
  log_in
  remember config_file "$(field config_file)"
  may_remember_password "$password" || return 0
  remember password "$password"
  remember user "$user"
  remember connection "$purpose$LINE_BREAK$connection"
}

# first_of LIST COMMAND...: runs the command with each line as its last argument, until it succeeds.
first_of() {
  while [ -n "$1" ]; do
    first=${1%%"$LINE_BREAK"*}
    rest=${1#"$first"}
    shift
    # Only arguments are safe from a `first_of` within the command.
    set -- "${rest#"$LINE_BREAK"}" "$@"
    if run_without_list "$@" "$first"; then
      return 0
    fi
  done
  return 1
}

run_without_list() {
  shift
  "$@"
}

# Prints `socket PATH` or `HOST PORT` for each address of the server's own, so never a Sentinel's or its master's.
server_addresses() (
  if [ -z "${WITH_PORT:-}" ] && [ "${WITH_TLS:-}" != true ]; then
    server_sockets | while IFS= read -r path; do printf 'socket %s\n' "$(app_path "$path")"; done
  fi
  addresses=$(app_addresses)
  for port in ${WITH_PORT:-$(server_ports)}; do
    printf '%s\n' "$addresses" | grep " $port\$"
  done
)

server_sockets() {
  if app_is_visible; then
    app_sockets
  elif is_untargeted; then
    configured unixsocket
  else
    title | sed -n 's/^[^ ]* unixsocket:\(.*[^ ]\) *$/\1/p' | sed 's/ \[cluster\]$//'
    [ -n "$(title_port)" ] || configured unixsocket
  fi | distinct
}

# Another user's server hides which sockets are its own. Its title has one port, which is the plain one if it has both.
server_ports() {
  {
    title_port
    if app_is_visible; then
      app_ports
    elif is_untargeted; then
      ports_by_setup
    elif [ -z "$(title_port)" ] || [ "${WITH_TLS:-}" = true ]; then
      configured 'port|tls-port'
      app_variable REDIS_TLS_PORT || app_variable VALKEY_TLS_PORT
      [ -n "$(title_port)" ] || echo "$USUAL_PORT"
    fi
  } | grep -x '[1-9][0-9]*' | distinct
}

# Only the surest source counts, so that another server of the pod is not taken while this one restarts.
ports_by_setup() {
  { app_option --port; app_option --tls-port; } | grep '^[1-9]' && return
  {
    configured 'port|tls-port'
    for name in REDIS VALKEY; do
      app_variable "${name}_PORT_NUMBER"
      app_variable "${name}_TLS_PORT"
    done
    likely_port "$USUAL_PORT"
  }
}

# Such as `redis-server *:6379`.
title() {
  app_arguments | sed -n 1p
}

title_port() {
  ! is_untargeted || return 0
  title | grep -v ' unixsocket:' | sed -n 's/^[^ ]* [^ ]*:\([0-9][0-9]*\)\( .*\)\{0,1\}$/\1/p'
}

# reach ADDRESS: sets $connection if the server speaks there. It sends no password.
# Plain text comes first even if TLS is asked for, since a plain port may leave a TLS greeting unanswered.
reach() {
  case $1 in
    'socket '*) place=${1#socket } address="-s$LINE_BREAK$place" ;;
    *) place="${1% *} port ${1#* }" address="-h$LINE_BREAK${1% *}$LINE_BREAK-p$LINE_BREAK${1#* }" ;;
  esac
  connection=$address
  if speaks; then
    [ "${WITH_TLS:-}" = true ] || return 0
    dead_end "has no TLS; leave out \`with: {tls: true}\`"
  elif [ "${answer#Could not connect}" != "$answer" ] || [ "${1%% *}" = socket ]; then
    dead_end "gave \"${answer##*: }\""
  elif [ "${WITH_TLS:-}" = false ]; then
    dead_end "hung up, as one with TLS does; leave out \`with: {tls: false}\`"
  else
    reach_by_tls
  fi
}

# The socket is the app's own and the traffic stays in the pod, so the server's certificate has nothing to prove.
reach_by_tls() {
  address="$address$LINE_BREAK--tls$LINE_BREAK--insecure"
  connection=$address
  if speaks; then
    return 0
  fi
  load_config
  pairs=$(certificates)
  first_of "$pairs" speaks_with_certificate ||
    dead_end "took neither plain text, nor TLS with no client certificate or any of the" \
      "$(printf '%s' "$pairs" | grep -c .) found (${answer##*"$LINE_BREAK"});" \
      "name one by REDIS_TLS_CERT_FILE and REDIS_TLS_KEY_FILE in the config's \`env\`"
}

speaks_with_certificate() {
  connection="$address$LINE_BREAK--cert$LINE_BREAK${1%"$SEPARATOR"*}$LINE_BREAK--key$LINE_BREAK${1#*"$SEPARATOR"}"
  speaks
}

speaks() {
  password=
  ask info server </dev/null || case $answer in
    NOAUTH* | NOPERM*) ;;
    'ERR unknown command'*) fail_without INFO ;;
    ERR* | DENIED* | BUSY* | LOADING*) fail "$answer" ;;
    *) return 1 ;;
  esac
}

dead_end() {
  dead_ends="$dead_ends; $place $*"
  return 1
}

fail_to_reach() {
  if [ -n "$dead_ends" ]; then
    fail "cannot reach Redis:${dead_ends#;}"
  elif [ -n "${WITH_PORT:-}" ]; then
    fail "failed to connect to Redis, which does not listen on port $WITH_PORT; correct or leave out \`with: {port}\`"
  fi
  fail "failed to connect to Redis, which has no port or socket that the sidecar can find;" \
    "if it has started, give \`with: {port: PORT}\`, or run both as the same user"
}

fail_without() {
  fail "this server's $1 command is renamed or disabled, and the recipe needs it;" \
    "take \`rename-command $1\` out of its config"
}

# field PATTERN: prints each field of the last INFO with such a name, without the CR that ends its line.
field() (
  IFS=$LINE_BREAK
  set -f
  for line in $info; do
    # shellcheck disable=SC2254
    case $line in
      $1:*)
        value=${line#*:}
        printf '%s\n' "${value%[[:cntrl:]]}"
        ;;
    esac
  done
)
