# shellcheck shell=sh
# Reloads HAProxy without losing the states of its servers. Needs haproxy-socket.sh.

RELOAD_SECONDS=20
# This file exists once the sidecar's first sync is over.
SYNCED=$SHARED_DIR/haproxy.synced

# The recipe's `check`, which also runs before HAProxy starts.
check_files() {
  if [ -z "$CONFIGURATOR_PID" ]; then
    put_socket_into_copies
    [ -z "${WITH_CONFIG:-}" ] || [ ! -f "$WITH_CONFIG" ] || haproxy -c -f "$OUR_FILE" -f "$WITH_CONFIG"
  elif reads_our_file; then
    check_config
  fi
}

check_config() {
  files=$(config_files)
  set --
  while IFS= read -r file; do
    set -- "$@" -f "$(readable_path "$file")"
  done <<END
$files
END
  haproxy -c "$@"
}

# The recipe's `reload`. The first sync calls for one too, though it has written only a file that HAProxy may not read.
load_files() {
  # An agent writes and removes that file with its first and its last value.
  [ -z "${CONFIGURATOR_ATTACHED:-}" ] || reads_our_file || return 0
  if [ -e "$SYNCED" ] || reads_our_file; then
    reload_haproxy
    tidy_up
  fi
}

# verify_files REVISION: the recipe's `verify`, which also runs at each drift check.
verify_files() {
  : >"$SYNCED"
  put_socket_into_copies
  if reads_our_file; then
    [ "$(ask 'show env CONFIG_REVISION')" = "CONFIG_REVISION=$1" ] || fail "HAProxy has not loaded the latest $OUR_FILE"
  fi
}

is_master() {
  app_arguments | grep -qxE -e '-Ws?' || config_text | grep -qE '^[[:space:]]*master-worker([[:space:]]|$)'
}

# A master drops the signal while it starts or reloads. USR2 is the highest bit of the third digit from the end.
catches_usr2() {
  grep -q '^SigCgt:.*[89a-f]..$' "/proc/$CONFIGURATOR_PID/status"
}

# within SECONDS COMMAND...: repeats the command until it succeeds, and fails if it has not by then.
within() {
  deadline=$(($(date +%s) + $1))
  shift
  until "$@"; do
    [ "$(date +%s)" -lt "$deadline" ] || return 1
    sleep 0.05
  done
}

# Keeps an admin socket for `ask`. If none answers, a reload opens one.
open_socket() {
  ! has_socket || return 0
  require_way_to_socket
  # The master may be ready before its worker.
  if declares_admin_socket && within $RELOAD_SECONDS catches_usr2 && within 3 has_socket; then
    return 0
  fi
  reload_haproxy
}

require_way_to_socket() {
  is_master || fail_without_socket "it cannot reload without master-worker mode (-W)"
  declares_admin_socket || first_writable_file >/dev/null || fail_without_socket "the sidecar cannot write its config"
}

reload_haproxy() {
  try_reload || fail_after_reload
}

try_reload() {
  is_master || fail "HAProxy cannot reload, since it does not run in master-worker mode (-W)"
  declare_socket || exit
  await_idle_master
  # The workers are not asked of the socket, which reloads that failed can leave dead until one succeeds.
  old_workers=$(cat "/proc/$CONFIGURATOR_PID"/task/*/children) || exit
  old_servers=$(has_socket '' && ask 'show servers state') || true
  signal_reload
  within $RELOAD_SECONDS new_worker_answers || return
  printf '%s\n' "$old_servers" | carry_over_servers
}

await_idle_master() {
  within $RELOAD_SECONDS catches_usr2 || fail "HAProxy's master is still busy after $RELOAD_SECONDS s"
}

signal_reload() {
  kill -USR2 "$CONFIGURATOR_PID" || fail "run the sidecar with HAProxy's runAsUser"
}

fail_after_reload() {
  fail "HAProxy started no new worker within $RELOAD_SECONDS s of the reload, and its log says why." "$(check_config 2>&1 | grep ALERT)"
}

# A new child process is not enough: from 3.1 on, it is forked before it has read the config. And both workers share
# the socket for a moment, so three answers in a row must be from the new one.
new_worker_answers() {
  has_socket || return
  for _ in 1 2 3; do
    worker=$(info Pid 2>/dev/null) || return
    ! echo "$old_workers" | grep -qw "$worker" || return
  done
}

# A reload forgets the states and weights that anyone has given to servers. Reads `show servers state` from before.
carry_over_servers() {
  awk 'NF > 9 && $1 != "#" {
    command = "set server " $2 "/" $4
    in_maintenance = $7 % 2; disabled_in_config = int($7 / 4) % 2; drained = int($7 / 8) % 2
    if (drained) print command " state drain"
    else if (in_maintenance != disabled_in_config) print command " state " (in_maintenance ? "maint" : "ready")
    if ($8 != $9) print command " weight " $8
  }' | while read -r command; do ask "$command" >/dev/null || true; done
}
