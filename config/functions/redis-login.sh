# shellcheck shell=sh
# Finds a login that Redis or Valkey takes. It is a part of redis-client.sh, and shares its variables.
# shellcheck disable=SC2034,SC2154

# Sets $user and $password to the first login that may run CONFIG, and adds the user to $connection.
log_in() {
  address=$connection
  tried_logins=$SEPARATOR
  tried_sources=
  seen_passwords=
  refusal=NOAUTH
  users=${WITH_USER:-$(echo default; app_variable REDIS_USERNAME || app_variable VALKEY_USERNAME)}

  if [ -z "${WITH_USER:-}" ] && try_login 'no password' default ''; then
    return
  fi
  if given_password >/dev/null; then
    try_given_passwords && return
  else
    try_found_passwords && return
  fi
  # After a Secret has been rotated, only we may still know the server's password.
  recall_password
  earlier_user=${WITH_USER:-$(recall user)}
  if [ -n "$password" ] && try_login 'the password that worked before' "${earlier_user:-default}" "$password"; then
    return
  fi
  fail "cannot log in to Redis at $place (${refusal%% *}); tried ${tried_sources:-nothing, as no password was found};" \
    "give \`with: {password_env: VARIABLE}\` or \`{password_file: PATH}\`, and \`user\` for an ACL user who may run CONFIG"
}

try_given_passwords() {
  try_password password_env "${WITH_PASSWORD:-}" ||
    first_of "$(given_password)" try_password "${WITH_PASSWORD_FILE:-password_env}"
}

try_found_passwords() {
  if first_of "$(password_variables)" try_variable; then
    return 0
  fi
  load_config
  first_of "$(configured requirepass)" try_password 'requirepass of its config' ||
    first_of "$(files_like redis-password && files_like valkey-password)" try_file ||
    first_of "$(acl_logins)" try_acl_login
}

# Prints the names of the sidecar's and the app's variables that may have the password, with no `_FILE` at their end.
# Those of the clients and images come before any other that is named for Redis and a password.
password_variables() (
  names=$({ env; tr '\0' '\n' 2>/dev/null <"/proc/$CONFIGURATOR_PID/environ"; } |
    LC_ALL=C sed -n 's/^\([A-Z_][A-Z0-9_]*\)=.*/\1/p' | sed 's/_FILE$//')
  for pattern in '(REDIS|VALKEY)(CLI_AUTH|_PASSWORD)' 'AUTH|PASSWORD|REQUIREPASS|.*(REDIS|VALKEY).*(PASS|PASSWORD|PASSWD|PWD|AUTH)'; do
    printf '%s\n' "$names" | grep -xE "$pattern"
  done | distinct
)

try_variable() {
  # Whole at first, since `--requirepass $(VARIABLE)` keeps the line break at the end of a Secret's value.
  eval "whole=\${$1:-}"
  try_password "$1" "$whole" || first_of "$(password_in "$1")" try_password "$(app_variable "$1_FILE" || echo "$1")"
}

try_file() {
  first_of "$(password_in_file "$1")" try_password "${1##*/}"
}

# try_acl_login 'USER RULE'
try_acl_login() {
  [ "${1%% *}" = "${WITH_USER:-${1%% *}}" ] || return 1
  set -- "${1%% *}" "${1#* }"
  case $2 in
    '>'*) try_login "the ACL user $1" "$1" "${2#>}" ;;
    '#'*) first_of "$seen_passwords" try_if_hash_is "${2#?}" "$1" ;;
    nopass) try_login "the ACL user $1" "$1" nopass ;;
  esac
}

# try_if_hash_is HASH USER PASSWORD
try_if_hash_is() {
  [ "$(printf '%s' "$3" | sha256sum)" = "$1  -" ] && try_login "the ACL user $2" "$2" "$3"
}

# try_password SOURCE PASSWORD
try_password() {
  [ -n "$2" ] || return 1
  seen_passwords=$seen_passwords$2$LINE_BREAK
  first_of "$users" try_password_as "$1" "$2"
}

try_password_as() {
  try_login "$1" "$3" "$2"
}

# try_login SOURCE USER PASSWORD
try_login() {
  case $tried_logins in
    *"$SEPARATOR$2 $3$SEPARATOR"*) return 1 ;;
  esac
  tried_logins="$tried_logins$2 $3$SEPARATOR"
  case ", $tried_sources, " in
    *", $1, "*) ;;
    *) tried_sources="${tried_sources:+$tried_sources, }$1" ;;
  esac

  user=$2
  password=$3
  connection=$address
  [ "$user" = default ] || connection="$address$LINE_BREAK--user$LINE_BREAK$user"
  may_run info server || return 1
  info=$answer
  check_identity
  may_run config get maxmemory
}

# may_run COMMAND...: fails if the login is refused or lacks the right. Any other error ends the command.
may_run() {
  ask "$@" </dev/null
  case $answer in
    *'AUTH failed'*) [ "$refusal" = NOPERM ] || refusal=WRONGPASS ;;
    NOPERM*) refusal=NOPERM ;;
    NOAUTH*) ;;
    'ERR unknown command'*) fail_without CONFIG ;;
    *)
      [ "$status" = 0 ] || fail "$answer"
      return 0
      ;;
  esac
  return 1
}

# The server that has answered must be the process that the sidecar follows.
check_identity() {
  if [ "$(field redis_mode)$(field server_mode)" = sentinel ]; then
    fail "$place is a Sentinel, which has no such settings; give Redis's own port as \`with: {port}\`, or none"
  fi
  if is_untargeted; then
    check_port
    return
  fi
  # The last number is the one that the process knows itself by.
  own_pid=$(sed -n 's/^NSpid:.*[[:space:]]//p' "/proc/$CONFIGURATOR_PID/status")
  if [ "$(field process_id)" != "${own_pid:-$CONFIGURATOR_PID}" ]; then
    fail "another server than process $CONFIGURATOR_PID answers at $place; give its own port as \`with: {port}\`"
  fi
}

# Behind a proxy in the pod, the server would have another port.
check_port() {
  case $place in
    *" port $(field tcp_port)" | /*) ;;
    # A server with both kinds of port tells only the plain one.
    *) [ -n "${WITH_PORT:-}" ] || [ "${address%--insecure*}" != "$address" ] ||
      fail "$place leads to another server; give Redis's own port as \`with: {port}\`" ;;
  esac
}
