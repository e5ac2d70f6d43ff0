# shellcheck shell=sh
# What a command can learn of the app: its command line, variables, files and sockets.

fail() {
  printf '%s\n' "$*" >&2
  exit 1
}

# Prints the app's arguments, one a line.
app_arguments() {
  tr '\0' '\n' <"/proc/$CONFIGURATOR_PID/cmdline"
}

# app_option NAME: prints each value that the app's command line gives as `NAME VALUE` or `NAME=VALUE`.
app_option() {
  app_arguments | while IFS= read -r argument; do
    case $argument in
      "$1") IFS= read -r argument && printf '%s\n' "$argument" ;;
      "$1"=*) printf '%s\n' "${argument#*=}" ;;
    esac
  done
}

# app_variable NAME: prints the variable, and fails if it is empty.
# An injected sidecar has the app's variables itself. A server that rewrites its title no longer shows its own.
app_variable() {
  printenv "$1" | grep '.' ||
    tr '\0' '\n' 2>/dev/null <"/proc/$CONFIGURATOR_PID/environ" | sed -n "s/^$1=//p" | grep '.'
}

# app_path PATH: prints where the sidecar reaches that file of the app's.
# Another user's process hides its root, but an injected sidecar has the app's volumes at the same paths.
app_path() {
  if [ ! -e "/proc/$CONFIGURATOR_PID/root/." ]; then
    printf '%s\n' "$1"
  elif [ "${1#/}" = "$1" ]; then
    printf '%s\n' "/proc/$CONFIGURATOR_PID/cwd/$1"
  else
    printf '%s\n' "/proc/$CONFIGURATOR_PID/root$1"
  fi
}

# Prints the TCP ports that the app listens on. Where it hides its open files, those of its user.
app_ports() {
  sockets=$(open_sockets)
  user=$(sed -n 's/^Uid:[[:space:]]*[0-9]*[[:space:]]*\([0-9]*\).*/\1/p' "/proc/$CONFIGURATOR_PID/status")
  grep -h ' 0A ' /proc/net/tcp /proc/net/tcp6 2>/dev/null | while read -r _ address _ _ _ _ _ owner _ inode _; do
    case $sockets in
      *"[$inode]"*) echo $((0x${address#*:})) ;;
      '') [ "$owner" != "$user" ] || echo $((0x${address#*:})) ;;
    esac
  done | sort -nu
}

# Prints the paths of the Unix sockets that the app listens on. Where it hides its open files, all of the pod's.
app_sockets() {
  sockets=$(open_sockets)
  grep ' 00010000 .* /' /proc/net/unix | while read -r _ _ _ _ _ _ inode path; do
    case $sockets in
      *"[$inode]"* | '') printf '%s\n' "$path" ;;
    esac
  done
}

open_sockets() {
  # shellcheck disable=SC2010
  ls -l "/proc/$CONFIGURATOR_PID/fd" 2>/dev/null | grep -o 'socket:.*' || true
}
