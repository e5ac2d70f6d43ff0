# shellcheck shell=sh
# What a command can learn of the app: its command line, variables, files and sockets.
#
# A function that prints a list succeeds even if the list is empty, as it is while the config has no `process`.
#
# An agent with no target sees neither the app's process nor its root. It has the app's variables, volumes and network,
# and in CONFIGURATOR_* what the pod's spec says of it.
#
# Each part of a pipeline and each `$(...)` starts a process, and those take most of a command's time.

LINE_BREAK='
'

fail() {
  printf '%s\n' "$*" >&2
  exit 1
}

# Copies each line of its input that is neither empty nor a repeat.
distinct() (
  seen=
  while IFS= read -r line; do
    ! has_line "$seen" "$line" || continue
    seen=$seen$LINE_BREAK$line
    printf '%s\n' "$line"
  done
)

# has_line TEXT LINE
has_line() {
  case $LINE_BREAK$1$LINE_BREAK in
    *"$LINE_BREAK$2$LINE_BREAK"*) true ;;
    *) false ;;
  esac
}

# Prints the app's arguments, one a line.
app_arguments() {
  if is_untargeted; then
    arguments_in_spec
  else
    tr '\0' '\n' 2>/dev/null <"/proc/${CONFIGURATOR_PID:-0}/cmdline" || true
  fi
}

is_untargeted() {
  [ -n "${CONFIGURATOR_UNTARGETED:-}" ]
}

# The image's entrypoint is not among them. The words of a script for `sh -c` count as arguments.
arguments_in_spec() {
  [ -n "${CONFIGURATOR_APP_ARGUMENTS:-}" ] || return 0
  if starts_with_script_flag "$CONFIGURATOR_APP_ARGUMENTS" ||
    starts_with_script_flag "${CONFIGURATOR_APP_ARGUMENTS#*"$LINE_BREAK"}"; then
    printf '%s\n' "$CONFIGURATOR_APP_ARGUMENTS" | tr -d "\"'\\\\" | tr -s ' \t' '\n'
  else
    printf '%s\n' "$CONFIGURATOR_APP_ARGUMENTS"
  fi
}

# Succeeds if the text's first line is a shell's `-c`, `-ec` or the like.
starts_with_script_flag() {
  case ${1%%"$LINE_BREAK"*} in
    -*[!ceux]*) false ;;
    -*c*) true ;;
    *) false ;;
  esac
}

# app_option NAME: prints each value that the app's command line gives as `NAME VALUE` or `NAME=VALUE`.
app_option() (
  previous=
  app_arguments | while IFS= read -r argument; do
    if [ "$previous" = "$1" ]; then
      printf '%s\n' "$argument"
    elif [ "${argument#"$1"=}" != "$argument" ]; then
      printf '%s\n' "${argument#"$1"=}"
    fi
    previous=$argument
  done
)

# app_variable NAME: prints the variable, and fails if it is empty. An injected sidecar has the app's variables itself.
app_variable() (
  value=$(own_variable "$1")
  [ -n "$value" ] || is_untargeted || value=$(process_variable "$1")
  [ -n "$value" ] && printf '%s\n' "$value"
)

# own_variable NAME: prints the sidecar's variable. Not every BusyBox has `printenv`.
own_variable() {
  case $1 in
    '' | [0-9]* | *[!A-Za-z0-9_]*) ;;
    *) eval "printf '%s\\n' \"\${$1:-}\"" ;;
  esac
}

# process_variable NAME: prints the variable as the app's process got it. Another user's process hides it, and a server
# that rewrites its title may have written over it.
process_variable() {
  ! is_untargeted || return 0
  # While \001 stands in for line breaks, a line within a value cannot pass for a variable.
  tr '\0\n' '\n\001' 2>/dev/null <"/proc/${CONFIGURATOR_PID:-0}/environ" |
    LC_ALL=C sed -n "s/^$1=//p" | tr '\001' '\n'
}

# Succeeds if the sidecar may see the app's root and open files, for which both need the same user.
app_is_visible() {
  [ -e "/proc/${CONFIGURATOR_PID:-0}/root/." ]
}

# app_path PATH: prints where the sidecar reaches that file of the app's.
# Another user's process hides its root, but an injected sidecar has the app's volumes at the same paths.
app_path() {
  if ! app_is_visible; then
    own_path "$1"
  else
    path_in_apps_root "$1"
  fi
}

# Keeps the links that lead to the same file from here, since those of a ConfigMap lead elsewhere after each update.
path_in_apps_root() (
  root=/proc/$CONFIGURATOR_PID/root
  case $1 in
    /*) direct=$root$1 absolute=$1 ;;
    *) direct=/proc/$CONFIGURATOR_PID/cwd/$1 absolute=$(readlink "/proc/$CONFIGURATOR_PID/cwd")/$1 ;;
  esac
  resolved=$root$(path_behind_links "$root" "$absolute") || exit
  # shellcheck disable=SC3013
  [ ! "$direct" -ef "$resolved" ] || resolved=$direct
  printf '%s\n' "$resolved"
)

# path_behind_links ROOT PATH: prints the absolute PATH with no links in it, as a process with that root resolves it.
# The kernel would look for an absolute link's target in the sidecar's root.
path_behind_links() (
  resolved='' rest=${2#/}/ links=0
  while [ -n "$rest" ]; do
    name=${rest%%/*} rest=${rest#*/}
    if [ "$name" = .. ]; then
      resolved=${resolved%/*}
    elif [ -z "$name" ] || [ "$name" = . ]; then
      continue
    elif [ -L "$1$resolved/$name" ]; then
      links=$((links + 1))
      [ $links -le 40 ] || fail "$2 leads through too many links"
      rest=$(readlink "$1$resolved/$name")/$rest
      [ "${rest#/}" = "$rest" ] || resolved=''
    else
      resolved=$resolved/$name
    fi
  done
  printf '%s\n' "${resolved:-/}"
)

# own_path PATH: an agent cannot have a `subPath`, and so has such a mount of the app's elsewhere. The deepest one counts.
own_path() {
  if [ -z "${CONFIGURATOR_APP_MOUNTS:-}" ]; then
    printf '%s\n' "$1"
    return
  fi
  printf '%s\n' "$CONFIGURATOR_APP_MOUNTS" | WANTED=$1 awk -F '\t' '
    BEGIN { found = path = ENVIRON["WANTED"] }
    index(path "/", $1 "/") == 1 && length($1) > depth { depth = length($1); found = $2 substr(path, depth + 1) }
    END { print found }'
}

# likely_port USUAL: for an app that tells its port in no other way. It is the usual one, unless the pod's spec leaves
# that out and names another that is open.
likely_port() {
  if [ -n "${CONFIGURATOR_APP_PORTS:-}" ] && ! has_line "$CONFIGURATOR_APP_PORTS" "$1" && ! app_ports | grep -qx "$1"; then
    app_ports | grep -Fx -e "$CONFIGURATOR_APP_PORTS" | grep -m 1 . && return
  fi
  echo "$1"
}

# listener_of PORT: prints the inode of the socket that listens there, which is another after a restart.
listener_of() {
  grep -h ":$(printf %04X "$1") [0:]*:0000 0A " /proc/net/tcp /proc/net/tcp6 2>/dev/null | awk 'NR == 1 { print $10 }'
}

# Prints the TCP ports that the app listens on. Where it hides its open files, those of its user. With no process to go
# by, all of the pod's that no other container declares.
app_ports() {
  app_addresses | while read -r _ port; do echo "$port"; done | sort -nu
}

# Like app_ports, but each line is `HOST PORT`, with a host at which the port can be reached.
app_addresses() (
  sockets=$(open_sockets)
  if [ "$sockets" = hidden ]; then
    user=$(sed -n 's/^Uid:[[:space:]]*[0-9]*[[:space:]]*\([0-9]*\).*/\1/p' "/proc/$CONFIGURATOR_PID/status" 2>/dev/null) || true
  fi
  # 0A is the state of a socket that listens.
  grep -h ':0000 0A ' /proc/net/tcp /proc/net/tcp6 2>/dev/null | while read -r _ address _ _ _ _ _ owner _ inode _; do
    case $sockets in
      hidden) [ "$owner" = "$user" ] || continue ;;
      unknown) ! has_line "${CONFIGURATOR_OTHER_PORTS:-}" "$((0x${address#*:}))" || continue ;;
      *"[$inode]"*) ;;
      *) continue ;;
    esac
    echo "$(host_of "${address%:*}") $((0x${address#*:}))"
  done
)

# host_of HEX: prints an address of /proc/net/tcp or tcp6, where each four bytes are in reverse. "Any" becomes loopback.
host_of() {
  case $1 in
    00000000) echo 127.0.0.1 ;;
    00000000000000000000000000000000 | 00000000000000000000000001000000) echo ::1 ;;
    0000000000000000FFFF0000*) host_of "${1#0000000000000000FFFF0000}" ;;
    ????????) echo "$((0x$1 & 255)).$((0x$1 >> 8 & 255)).$((0x$1 >> 16 & 255)).$((0x$1 >> 24 & 255))" ;;
    *) echo "$1" | sed 's/\(..\)\(..\)\(..\)\(..\)/\4\3:\2\1:/g; s/:$//' ;;
  esac
}

# Prints the paths of the Unix sockets that the app listens on. Where it hides its open files, all of the pod's.
app_sockets() (
  sockets=$(open_sockets)
  # 00010000 is the flag of a socket that listens. A path that starts with @ is no file.
  grep ' 00010000 ' /proc/net/unix | while read -r _ _ _ _ _ _ inode path; do
    case $sockets in
      hidden | unknown | *"[$inode]"*) [ "${path#@}" != "$path" ] || printf '%s\n' "$path" ;;
    esac
  done | distinct
)

# Prints a line `socket:[INODE]` for each socket of the app's, or else `hidden` or `unknown`.
open_sockets() {
  if is_untargeted; then
    echo unknown
  elif app_is_visible; then
    # shellcheck disable=SC2010
    ls -ln "/proc/$CONFIGURATOR_PID/fd/" 2>/dev/null | grep -o 'socket:.*' || true
  elif [ -e "/proc/${CONFIGURATOR_PID:-0}" ]; then
    echo hidden
  fi
}
