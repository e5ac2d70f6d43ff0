# shellcheck shell=sh
# Finds HAProxy's config files and a socket for commands, or adds one. Needs copies.sh.

# A pod may be prepared to read this file, which the sidecar writes.
OUR_FILE=$SHARED_DIR/haproxy.cfg
# This line marks a block that goes again once nothing is set.
TEMPORARY='# until the last Generic is undone'

# Prints the files that the command line names, in the order in which HAProxy reads them.
named_files() {
  { app_option -f && app_arguments | sed '1,/^--$/d'; } | while IFS= read -r path; do
    folder=$(readable_path "$path")
    if [ -d "$folder" ]; then
      for file in "$folder"/*.cfg; do
        [ ! -f "$file" ] || printf '%s\n' "${path%/}/${file##*/}"
      done
    else
      printf '%s\n' "$path"
    fi
  done
}

# The first test spares most pods the second, at each drift check.
reads_our_file() {
  grep -qsF "$SHARED_DIR" "/proc/$CONFIGURATOR_PID/cmdline" && named_files | grep -qxF "$OUR_FILE"
}

config_files() {
  if [ -z "${WITH_CONFIG:-}" ]; then
    named_files
  elif reads_our_file; then
    printf '%s\n' "$OUR_FILE" "$WITH_CONFIG"
  else
    printf '%s\n' "$WITH_CONFIG"
  fi
}

# Prints the config without its comments and quotes.
config_text() {
  config_files | while IFS= read -r file; do
    sed "s/#.*//; s/[\"'\r]//g" "$(readable_path "$file")" 2>/dev/null || true
    echo
  done
}

# own_setting NAME: prints each value that the config gives it.
own_setting() {
  config_text | awk -v name="$1" '$1 == name { print $2 }'
}

# The pod's /dev/shm is there with or without the sidecar, also on a read-only root, so HAProxy can always bind this.
# The name differs between pods, which share that folder under hostIPC.
our_socket() {
  echo "$SOCKET_DIR/configurator-haproxy-$(echo "${POD_NAME:-}$SHARED_DIR" | md5sum | cut -c 1-8).sock"
}

socket_section() {
  printf 'global\n  stats socket %s mode 600 level admin\n' "$(our_socket)"
}

# stats_sockets LEVEL: prints the address of each socket at that level in the config on stdin, or at any for ''.
stats_sockets() {
  awk -v level="$1" '
    $1 != "stats" || $2 != "socket" || /[ \t]ssl([ \t]|$)/ { next }
    level != "" && $0 !~ "[ \t]level[ \t]+" level { next }
    {
      while (match($3, /[$][{]?[A-Za-z_][A-Za-z0-9_]*[}]?/)) {
        name = substr($3, RSTART, RLENGTH)
        gsub(/[${}]/, "", name)
        $3 = substr($3, 1, RSTART - 1) ENVIRON[name] substr($3, RSTART + RLENGTH)
      }
      print $3
    }' | plain_addresses
}

# Turns each of HAProxy's addresses into a path or HOST:PORT. It drops the other kinds, such as `abns@`.
plain_addresses() {
  sed 's/,.*//; s|^unix@\([^/]\)|./\1|; s/^unix@//; s/^ipv[46]@//; s/^tcp[46]*@//; /^[a-z0-9+]*@/d
    s/^\*:/127.0.0.1:/; s/^0\.0\.0\.0:/127.0.0.1:/; s/^:\([0-9]*\)$/127.0.0.1:\1/
    s/^:::/::1:/; s/^\[::\]:/::1:/; s|^\([^[/]*:[^/]*\):\([0-9]*\)$|[\1]:\2|'
}

# declared_sockets LEVEL: prints `stats ADDRESS` or `master ADDRESS` for each socket that HAProxy is told to open.
declared_sockets() {
  config_text | stats_sockets "$1" | sed 's/^/stats /'
  app_option -S | plain_addresses | sed 's/^/master /'
}

declares_admin_socket() {
  [ -n "$(declared_sockets admin)" ]
}

# first_answering LEVEL: prints the first of the sockets on stdin that answers, and fails if none does.
first_answering() {
  while read -r kind address; do
    case $address in
      */*)
        address=$(readable_path "$address")
        [ -S "$address" ] || continue
        ;;
    esac
    if socket="$kind $address" ask 'show cli level' 2>/dev/null | grep -qxE "${1:-admin|operator|user}"; then
      echo "$kind $address"
      break
    fi
  done | grep .
}

# has_socket [LEVEL]: keeps a socket for `ask`, by default an admin's, and fails if none answers.
# Ours may be open though it has left the config.
# shellcheck disable=SC2120
has_socket() {
  level=${1-admin}
  socket=$(echo "stats $(our_socket)" | first_answering "$level" || declared_sockets "$level" | first_answering "$level")
}

# ask COMMAND: prints the worker's answer.
ask() {
  [ -n "${socket:-}" ] || has_socket || fail_without_socket
  case $socket in
    master*) set -- "@1 $1" ;;
  esac
  "$CONFIGURATOR_PROGRAM" request --timeout 5s --send "$1" -- "${socket#* }"
}

# tell COMMAND: the socket reports a failure only as text, so any answer is one.
tell() {
  answer=$(ask "$1")
  [ -z "$answer" ] || fail "$answer"
}

# info FIELD: prints that field of `show info`.
info() {
  ask 'show info' | sed -n "s/^$1: //p" | grep .
}

# The sidecar takes "connection refused" for an app that is still starting.
fail_without_socket() {
  if declares_admin_socket; then
    fail "connection refused at HAProxy's admin socket; HAProxy is still starting, has not loaded its latest config," \
      "or runs as another user than the sidecar"
  fi
  fail "HAProxy has no admin socket, and $*; add \`stats socket /dev/shm/haproxy.sock mode 600 level admin\` to its \`global\` section"
}

# Prints the first of the config's files that the sidecar can write, as the sidecar reaches it.
first_writable_file() {
  config_files | while IFS= read -r file; do
    if [ "$file" = "$OUR_FILE" ]; then
      printf '%s\n' "$file"
      break
    fi
    ! writable_path "$file" || break
  done | grep .
}

# Makes sure that the next reload opens an admin socket.
declare_socket() {
  ! declares_admin_socket || return 0
  file=$(first_writable_file) || fail_without_socket "the sidecar cannot write its config"
  put_block "$file" bottom "$TEMPORARY
$(socket_section)"
}

remove_temporary_socket() {
  config_files | while IFS= read -r file; do
    if grep -qsxF "$TEMPORARY" "$(readable_path "$file")"; then
      remove_blocks "$(writable_path "$file")"
    fi
  done
}

# Without master-worker mode HAProxy cannot reload, so the socket must be in its config before it starts. Until then
# only their text tells its files from others, such as an SPOE's. If this fails, the next reading says what to do.
put_socket_into_copies() {
  [ -w "$SOCKET_DIR" ] || return 0
  files=$(copied_files_with 'global[[:space:]]*(#.*)?$')
  [ -n "$files" ] || files=$(copied_files_with '(frontend|listen)[[:space:]]+[[:alnum:]_.:-]+[[:space:]]*(#.*)?$' | grep '\.cfg$') || true
  printf '%s\n' "$files" | distinct | while IFS= read -r file; do
    has_blocks "$file" || [ -n "$(sed 's/#.*//' "$file" | stats_sockets admin)" ] || put_block "$file" bottom "$(socket_section)"
  done || true
}

# copied_files_with REGEX: prints those that have a line which starts so.
copied_files_with() {
  copied_files | while IFS= read -r file; do
    ! grep -qsE "^[[:space:]]*$1" "$file" || printf '%s\n' "$file"
  done
}
