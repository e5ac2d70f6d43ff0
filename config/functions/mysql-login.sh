# shellcheck shell=sh
# Finds a way to log in to MySQL or MariaDB as its administrator, and remembers it. It needs app.sh and passwords.sh.
#
# A login is held in these variables:
#   program       the client
#   route         the path of a socket, `localhost` for the client's default socket, or `HOST PORT`
#   options       the client's options for TLS
#   option_files  `read` if the client reads my.cnf and the like
#   user, password

ROOT_USER_VARIABLES='MARIADB_ROOT_USER MYSQL_ROOT_USER MARIADB_MASTER_ROOT_USER MYSQL_MASTER_ROOT_USER'
# A replica's root has the password of its primary's.
ROOT_PASSWORD_VARIABLES='MYSQL_PWD MARIADB_ROOT_PASSWORD MYSQL_ROOT_PASSWORD MARIADB_MASTER_ROOT_PASSWORD MYSQL_MASTER_ROOT_PASSWORD'
SECONDS_AFTER_REFUSAL=10

# A session starts with the global limits, and one that a Generic has set must not stop the command that takes it back.
# Only MariaDB reads the first comment, and only MySQL the second.
NO_LIMIT=9223372036854775807
LIFT_LIMITS="SET SESSION sql_select_limit = $NO_LIMIT, max_join_size = $NO_LIMIT, wait_timeout = 3600,
  tmp_table_size = 16777216, max_heap_table_size = 16777216
  /*M!100207 , max_statement_time = 0, tmp_disk_table_size = $NO_LIMIT, max_session_mem_used = $NO_LIMIT */
  /*!50708 , max_execution_time = 0 */"

# sql STATEMENT [OPTION...]: prints its rows.
sql() (
  statement=$1
  shift
  if recall_login; then
    { error=$(run_client "$@" --execute="$statement" 2>&1 >&3) && exit; } 3>&1
    case $error in
      # The server no longer takes this login, so it has not run the statement.
      *'ERROR 1045 '* | *'ERROR 1130 '* | *'ERROR 1698 '* | *'ERROR 2002 '* | *'ERROR 2003 '* | *'ERROR 3159 '*) remember login '' ;;
      *) fail "$error" ;;
    esac
  fi
  find_login
  run_client "$@" --execute="$statement"
)

# client OPTION...: runs the client, logged in.
client() (
  recall_login || find_login
  run_client "$@"
)

run_client() {
  case $route in
    /*) set -- --protocol=socket --host=localhost --socket="$route" "$@" ;;
    localhost) set -- --protocol=socket --host=localhost "$@" ;;
    *) set -- --protocol=tcp --host="${route% *}" --port="${route##* }" "$@" ;;
  esac
  # shellcheck disable=SC2086
  set -- $options --user="$user" --batch --skip-column-names --init-command="$LIFT_LIMITS" "$@"
  [ "$option_files" = read ] || set -- --no-defaults "$@"
  MYSQL_PWD=$password "$program" "$@"
}

# What a remembered login or refusal holds for.
login_context() {
  printf '%s\n' "${CONFIGURATOR_PID:-} ${MYSQL_HOST:-} ${MYSQL_TCP_PORT:-} ${MYSQL_USER:-} ${WITH_TLS:-} ${WITH_PASSWORD_FILE:-}"
}

remember_login() {
  may_remember_password "$password" || return 0
  remember password "$password"
  remember login "$(login_context)|$program|$options|$option_files|$user|$route"
}

# It uses no here-document, for which bash needs a writable /tmp.
recall_login() {
  rest=$(recall login)
  [ "${rest%%|*}" = "$(login_context)" ] || return
  for field in program options option_files user; do
    rest=${rest#*|}
    eval "$field=\${rest%%|*}"
  done
  route=${rest#*|}
  password=$(recall password)
}

# Sets the login, or ends the command with what it has tried.
find_login() {
  check_password_file
  choose_program
  passwords=$(list_passwords)
  repeat_recent_refusal
  # By the words "can't connect", the sidecar knows a server that is still starting.
  silence="can't connect to server, which has no socket or port yet"
  refusal=
  places=
  routes=$(list_routes)
  while [ -n "$routes" ]; do
    route=$(first_line "$routes")
    routes=$(other_lines "$routes")
    choose_tls
    if try_route; then
      remember_login
      return
    fi
    case $cause in
      *'ERROR 2002 '* | *'ERROR 2003 '*) silence=$cause ;;
      *)
        refusal=${refusal:-$cause}
        # IPv4 and IPv6 have the same port.
        place=$(describe_route)
        [ "${places%"$place"}" != "$places" ] || places=${places:+$places and }$place
        ;;
    esac
  done
  [ -n "$refusal" ] || fail "$silence. $(remedy_for "$silence")"
  refusal="At $places: $refusal. $(remedy_for "$refusal")"
  remember refused-password "$passwords"
  remember refusal "$(($(seconds_since_boot) + SECONDS_AFTER_REFUSAL))|$(login_context)|$refusal"
  fail "$refusal"
}

describe_route() {
  case $route in
    /*) printf '%s\n' "${route#"/proc/${CONFIGURATOR_PID:-}/root"}" ;;
    localhost) echo 'the default socket' ;;
    *) printf '%s\n' "${MYSQL_HOST:+$MYSQL_HOST }port ${route##* }" ;;
  esac
}

# The sidecar asks for each parameter, and again after a failure. The server would log each failed login.
repeat_recent_refusal() {
  refusal=$(recall refusal)
  case $refusal in
    *"|$(login_context)|"*) ;;
    *) return ;;
  esac
  if [ "$(seconds_since_boot)" -lt "${refusal%%|*}" ] && [ "$(recall refused-password)" = "$passwords" ]; then
    fail "${refusal#*|*|}"
  fi
}

seconds_since_boot() {
  sed 's/\..*//' /proc/uptime
}

first_line() {
  printf '%s\n' "${1%%"$LINE_BREAK"*}"
}

other_lines() {
  case $1 in
    *"$LINE_BREAK"*) printf '%s\n' "${1#*"$LINE_BREAK"}" ;;
  esac
}

# Sets `program`, and `maker` to the one whose options it takes. MariaDB's client may be called mysql.
choose_program() {
  maker=mariadb
  program=$(command -v mariadb || command -v mysql) ||
    fail "the sidecar has neither the client mariadb nor mysql; run it from the server's image"
  server_name=$(cat "/proc/${CONFIGURATOR_PID:-0}/comm" 2>/dev/null)
  if [ "$server_name" = mariadbd ] && [ "${program##*/}" = mariadb ]; then
    return
  fi
  if version=$(mysql --no-defaults --version 2>/dev/null) && [ "${version#*MariaDB}" = "$version" ]; then
    maker=mysql
    program=$(command -v mysql)
  fi
}

# Without `tls`, the client uses TLS if the server offers it.
choose_tls() {
  case $maker,${WITH_TLS:-} in
    mariadb,false) options=--skip-ssl ;;
    mariadb,*) options=--ssl ;;
    mysql,false) options=--ssl-mode=DISABLED ;;
    mysql,true) options=--ssl-mode=REQUIRED ;;
    mysql,*) options=--ssl-mode=PREFERRED ;;
  esac
  # Within the pod no certificate has the right name, and nobody can get in between. Without TLS,
  # caching_sha2_password needs the server's key.
  is_in_this_pod || return 0
  case $maker,${WITH_TLS:-} in
    mariadb,false) ;;
    mariadb,*) options="--skip-ssl-verify-server-cert $options" ;;
    mysql,*) options="$options --loose-get-server-public-key" ;;
  esac
}

is_in_this_pod() {
  case ${MYSQL_HOST:-} in
    '' | localhost | 127.* | ::1) ;;
    *) return 1 ;;
  esac
}

# Sockets come first, since root may have no account for TCP.
list_routes() {
  if [ "${MYSQL_HOST:-}" = localhost ]; then
    list_sockets
    echo localhost
  elif [ -n "${MYSQL_HOST:-}${MYSQL_TCP_PORT:-}" ] || [ -z "${CONFIGURATOR_PID:-}${CONFIGURATOR_UNTARGETED:-}" ]; then
    found=$(list_addresses | sed -n 1p)
    found=${found:-127.0.0.1 3306}
    echo "${MYSQL_HOST:-${found% *}} ${MYSQL_TCP_PORT:-${found##* }}"
  else
    list_sockets
    list_addresses
  fi
}

# A server that hides its open files leaves all of the pod's sockets to choose from. X Plugin has another protocol.
list_sockets() {
  named=$(app_option --socket | tail -n 1)
  app_sockets | while IFS= read -r socket; do
    case ${socket##*/} in
      mysqlx*) continue ;;
      *mysql* | *maria*) ;;
      *) app_is_visible || [ "$socket" = "$named" ] || continue ;;
    esac
    socket=$(app_path "$socket")
    [ "${socket#/}" = "$socket" ] || [ ! -S "$socket" ] || printf '%s\n' "$socket"
  done
}

# The other ports are those of X Plugin, Group Replication and Galera.
list_addresses() {
  # MySQL's one socket serves both IPv4 and IPv6, and a pod may have no ::1.
  addresses=$(app_addresses | sed '/^::1 /{p;s/^::1/127.0.0.1/;}' | sort -n -r | distinct)
  port=${MYSQL_TCP_PORT:-$(app_option --port | tail -n 1)}
  ! is_untargeted || port=${port:-$(app_variable MYSQL_PORT_NUMBER || app_variable MARIADB_PORT_NUMBER || likely_port 3306)}
  printf '%s\n' "$addresses" | grep -e " ${port:-3306}\$" ||
    { [ -n "$port" ] || printf '%s\n' "$addresses" | grep -Ev ' (33060|33061|4444|4567|4568)$|^$'; }
}

# The recipe's `env` hides the app's own MYSQL_USER, which is no administrator.
list_users() {
  if [ -n "${MYSQL_USER:-}" ]; then
    printf '%s\n' "$MYSQL_USER"
  else
    # shellcheck disable=SC2086
    { password_in $ROOT_USER_VARIABLES && echo root; } | distinct
  fi
}

# The last one that worked is for a Secret that has been rotated before the server.
list_passwords() {
  # shellcheck disable=SC2086
  { given_password || password_in $ROOT_PASSWORD_VARIABLES; recall password; } | distinct
}

# Tries each user on this route. If none gets in, it sets `cause`.
try_route() {
  users=$(list_users)
  cause=
  is_hopeless=
  while [ -n "$users" ]; do
    user=$(first_line "$users")
    users=$(other_lines "$users")
    try_user && return
    [ -z "$is_hopeless" ] || break
  done
  [ -z "$is_hopeless" ] && try_system_user
}

# Tries each password, then none, and then with the option files, which may have a password or a certificate.
try_user() {
  option_files=ignored
  untried=$passwords
  while :; do
    password=$(first_line "$untried")
    untried=$(other_lines "$untried")
    try_login && return
    [ -z "$is_hopeless" ] || return 1
    [ -n "$password" ] || break
  done
  option_files='read'
  password=$(first_line "$passwords")
  try_login
}

# MariaDB may know the system's user mysql by the socket.
try_system_user() {
  [ -z "${MYSQL_USER:-}" ] && [ "${route#/}" != "$route" ] && [ "$maker" = mariadb ] || return
  [ "$(id -un 2>/dev/null)" = mysql ] || return
  user=mysql
  password=
  option_files=ignored
  try_login
}

# If it fails, it keeps the first `cause`, and sets `is_hopeless` unless another user or password may help.
try_login() {
  if answer=$(run_client --execute="SELECT 'host', @@hostname; SELECT 'pid_file', @@pid_file;
      SHOW SESSION STATUS LIKE 'Ssl_cipher'; SHOW GRANTS" 2>&1); then
    problem=$(problem_with_login)
    [ -n "$problem" ] || return 0
  else
    problem=$(printf '%s\n' "$answer" | tail -n 1)
  fi
  cause=${cause:-$problem}
  case $problem in
    *'ERROR 1045 '* | *'ERROR 1698 '* | *'may not SET GLOBAL') ;;
    # The server is full, which says nothing of the login.
    *'ERROR 1040 '* | *'Too many connections'*) fail "$problem" ;;
    *) is_hopeless=true ;;
  esac
  return 1
}

# answered NAME: prints that row of the server's answer to try_login.
answered() {
  printf '%s\n' "$answer" | sed -n "s/^$1$(printf '\t')//p"
}

problem_with_login() {
  if is_in_this_pod && [ -n "${CONFIGURATOR_PID:-}" ] && ! is_the_app; then
    echo "another server answers than process $CONFIGURATOR_PID"
  elif is_in_this_pod && is_untargeted && ! is_on_this_host; then
    echo "the server that answers is not in this pod"
  elif [ "${WITH_TLS:-}" = true ] && [ -z "$(answered Ssl_cipher)" ]; then
    echo 'the server offers no TLS'
  elif [ -z "${MYSQL_USER:-}" ] && ! may_set_globals; then
    echo "$user may not SET GLOBAL"
  fi
}

# A proxy in the pod may lead to another host, and a second server in the pod has a PID file of its own.
is_the_app() {
  is_on_this_host || return
  pid=$(cat "$(app_path "$(answered pid_file)")" 2>/dev/null) || return 0
  [ "$pid" = "$CONFIGURATOR_PID" ]
}

is_on_this_host() {
  [ "$(answered host)" = "$(cat /proc/sys/kernel/hostname)" ]
}

# An anonymous account lets any name in, with no rights.
may_set_globals() {
  printf '%s\n' "$answer" | grep -Eq '^GRANT .*(ALL PRIVILEGES|SUPER|SYSTEM_VARIABLES_ADMIN).* ON \*\.\* '
}

# remedy_for CAUSE
remedy_for() {
  case $1 in
    *'ERROR 1045 '* | *'ERROR 1698 '* | *'may not SET GLOBAL')
      echo "Tried $(list_users | tr '\n' ' ')with $(password_sources)no password;" \
        "set \`with: {user: NAME, password_env: VARIABLE}\`, or \`password_file\`"
      ;;
    *'ERROR 2026 '* | *'ERROR 3159 '* | *'offers no TLS') echo "Check \`with: {tls: ...}\`" ;;
    *) echo "Check \`with: {host: HOST, port: PORT}\`" ;;
  esac
}

password_sources() {
  if given_password >/dev/null; then
    printf 'the given password, '
    return
  fi
  for variable in $ROOT_PASSWORD_VARIABLES; do
    if app_variable "${variable}_FILE" >/dev/null; then
      printf '%s, ' "${variable}_FILE"
    elif app_variable "$variable" >/dev/null; then
      printf '%s, ' "$variable"
    fi
  done
}
