# shellcheck shell=sh
# Finds the passwords that a server may take, one a line, and remembers the one that it took. It needs app.sh.
#
# A password goes only through pipes, variables and `printf`, which is part of the shell, so no command line shows it.

# password_in VARIABLE...: prints the value of each variable, and what the file that VARIABLE_FILE names holds.
# After a Secret has been rotated, the sidecar's value and the app's may differ, so it prints both.
password_in() (
  environment=$(is_untargeted || tr '\0' '\n' 2>/dev/null <"/proc/${CONFIGURATOR_PID:-0}/environ") || true
  for variable; do
    may_have "$variable" "$environment" || may_have "${variable}_FILE" "$environment" || continue
    password_spellings "$(own_variable "$variable")"
    password_spellings "$(process_variable "$variable")"
    if file=$(app_variable "${variable}_FILE"); then
      password_in_file "$file"
    fi
  done | distinct
)

# may_have VARIABLE APP_ENVIRONMENT: fails if neither the sidecar nor the app has it. This starts no process.
may_have() {
  case $1 in
    '' | [0-9]* | *[!A-Za-z0-9_]*) return 1 ;;
  esac
  case $LINE_BREAK$2 in
    *"$LINE_BREAK$1="*) true ;;
    *) eval "[ -n \"\${$1:-}\" ]" ;;
  esac
}

# password_in_file PATH: prints what that file of the sidecar's, and of the app's, holds.
password_in_file() (
  for file in "$1" "$(app_path "$1")"; do
    if [ -f "$file" ] && [ -r "$file" ]; then
      password_spellings "$(cat <"$file")"
    fi
  done | distinct
)

# password_spellings TEXT: an image's start-up script keeps the CR of a Windows line break, and other programs drop it.
password_spellings() {
  [ -z "$1" ] || printf '%s\n' "$1" "${1%"$(printf '\r')"}"
}

# Prints the password that `with` gives, and fails if it gives none.
given_password() {
  {
    password_spellings "${WITH_PASSWORD:-}"
    [ -z "${WITH_PASSWORD_FILE:-}" ] || password_in_file "$WITH_PASSWORD_FILE"
  } | distinct
  [ -n "${WITH_PASSWORD:-}${WITH_PASSWORD_FILE:-}" ]
}

# Ends the command if `with` names a file that gives no password.
check_password_file() {
  if [ -n "${WITH_PASSWORD_FILE:-}" ] && [ -z "$(password_in_file "$WITH_PASSWORD_FILE")" ]; then
    fail "password_file names $WITH_PASSWORD_FILE, which is missing, empty or not readable by user $(id -u)"
  fi
}

# remember NAME TEXT: keeps the text for this service's later commands, if it can. A Secret can be rotated long before
# the server is, so a password that has worked must outlast its file, and the sidecar's container.
# The sidecar keeps the text out of messages if NAME ends in `password`.
remember() (
  case $1 in
    *password) may_remember_password "$2" || exit 0 ;;
  esac
  umask 077
  enter_memory || { make_memory && enter_memory; } || exit 0
  { printf '%s\n' "$2" >".$1.$$" && mv -f ".$1.$$" "$1"; } 2>/dev/null || true
)

# may_remember_password PASSWORD: fails if it would outlast the pod. With hostIPC, /dev/shm is the node's.
may_remember_password() {
  [ -z "$1" ] || [ -z "${KUBERNETES_SERVICE_HOST:-}" ] || has_own_ipc_namespace
}

# Linux gives the namespace that it boots with this number, and no other.
has_own_ipc_namespace() (
  namespace=$(readlink /proc/self/ns/ipc) && [ "$namespace" != 'ipc:[4026531839]' ]
)

# recall NAME: prints what was remembered, if anything.
recall() (
  if enter_memory && [ -f "$1" ]; then
    # Each command recalls something, and this takes less time than starting `cat`.
    while IFS= read -r line; do printf '%s\n' "$line"; done <"$1"
  fi
)

# The pod's /dev/shm outlives a container. All users can write there, and with hostIPC all pods of the node. So the
# folder's name has a random end, and only a folder of our own counts. The sidecar's secrets/remembered.rs reads it too.
MEMORY_PREFIX=/dev/shm/configurator_${POD_NAMESPACE:-}_${POD_NAME:-}_${CONFIGURATOR_SERVICE:-}+

enter_memory() {
  for memory in "$MEMORY_PREFIX"*; do
    # shellcheck disable=SC3067
    if [ ! -L "$memory" ] && cd "$memory" 2>/dev/null && [ -O . ]; then
      return 0
    fi
  done
  return 1
}

# A password must not reach a disk.
make_memory() {
  [ "$(stat -f -c %T /dev/shm/ 2>/dev/null)" = tmpfs ] && mktemp -d "${MEMORY_PREFIX}XXXXXX" >/dev/null 2>&1
}
