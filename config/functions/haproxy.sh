# shellcheck shell=sh
# HAProxy's drains and its connection limit. Needs haproxy-socket.sh and haproxy-reload.sh.

# These two are bits of a server's srv_admin_state.
MAINT=1 DRAIN=8

# This file exists while a Generic sets the parameter,
IS_SET=$SHARED_DIR/haproxy.set.${CONFIGURATOR_PARAMETER%/*}@${CONFIGURATOR_KEY#*/}
# and this one while the server is kept from new requests on a Generic's behalf.
DRAINED=$SHARED_DIR/drained.${CONFIGURATOR_KEY%/*}@${CONFIGURATOR_KEY#*/}
# This one holds the PID of a worker that we have started with a higher limit, and then the owner's limit.
RAISED=$SHARED_DIR/haproxy.raised
# This one exists while that limit is in the config.
RAISING=$SHARED_DIR/haproxy.raising

# Succeeds if HAProxy can be asked. A reading never reloads it, so the caller must know the answer otherwise.
can_read() {
  ! has_socket || return 0
  # The reload that has closed the socket has also forgotten the value, and a drift check must see that.
  [ ! -e "$IS_SET" ] || return 1
  ! declares_admin_socket || fail_without_socket
  require_way_to_socket
  return 1
}

begin_setting() {
  : >"$IS_SET"
  open_socket
}

# Fails if there is nothing to undo, since HAProxy has loaded a config without a socket, and has so forgotten the value.
begin_undo() {
  ! has_socket || return 0
  declares_admin_socket || return
  open_socket || exit
}

end_undo() {
  rm -f "$IS_SET"
  tidy_up
}

tidy_up() {
  set -- "$SHARED_DIR"/haproxy.set.*
  [ ! -e "$1" ] || return 0
  remove_temporary_socket
  [ -z "${CONFIGURATOR_ATTACHED:-}" ] || close_our_socket
}

# A sidecar spares HAProxy this reload, but an agent must leave no listener behind.
close_our_socket() {
  rm -f "$(app_path "$(our_socket)")"
  ! is_our_socket_closed || return 0
  if declares_admin_socket; then
    reload_haproxy
  else
    await_idle_master
    signal_reload
  fi
  within "$RELOAD_SECONDS" is_our_socket_closed || fail_after_reload
}

# 00010000 is the flag of a socket that listens.
is_our_socket_closed() {
  ! grep ' 00010000 ' /proc/net/unix | grep -qF " $(our_socket)"
}

# Prints the server's srv_admin_state, or 0 if there is no such server.
admin_state() {
  servers=$(ask "show servers state ${CONFIGURATOR_KEY%/*}") || exit
  echo "$servers" | awk -v name="${CONFIGURATOR_KEY#*/}" '$1 != "#" && $4 == name { print $7 }' | grep . || echo 0
}

set_state() {
  tell "set server $CONFIGURATOR_KEY state $1"
}

is_drained() {
  state=0
  if can_read; then
    state=$(admin_state)
  fi
  if [ $((state & DRAIN)) != 0 ] || { [ $((state & MAINT)) != 0 ] && [ -e "$DRAINED" ]; }; then
    echo true
  else
    echo false
  fi
}

# `state drain` and `state ready` both end a maintenance. So a server that is disabled is left as it is.
drain() {
  begin_setting
  state=$(admin_state)
  [ $((state & DRAIN)) != 0 ] || : >"$DRAINED"
  [ $((state & (MAINT | DRAIN))) != 0 ] || set_state drain
  [ -z "${CONFIGURATOR_UNDO:-}" ] || end_undo
}

# An undo leaves someone else's drain.
undrain() {
  if [ -z "${CONFIGURATOR_UNDO:-}" ]; then
    begin_setting
    make_ready
  elif [ -e "$DRAINED" ] && begin_undo; then
    make_ready
  fi
  rm -f "$DRAINED"
  [ -z "${CONFIGURATOR_UNDO:-}" ] || end_undo
}

make_ready() {
  forget_saved_drain
  state=$(admin_state)
  [ $((state & DRAIN)) = 0 ] || set_state ready
}

# HAProxy loads its state files at each reload and start, and someone may have saved our drain in one.
forget_saved_drain() {
  base=$(own_setting server-state-base)
  for name in $(own_setting server-state-file) $(own_setting server-state-file-name) "${CONFIGURATOR_KEY%/*}"; do
    case $name in
      /*) ;;
      *) name=${base:+$base/}$name ;;
    esac
    file=$(readable_path "$name")
    if [ -f "$file" ] && states=$(awk -v server="$CONFIGURATOR_KEY" \
      '$2 "/" $4 == server && int($7 / 8) % 2 { $7 -= 8; found = 1 } { print } END { exit !found }' "$file"); then
      printf '%s\n' "$states" >"$file"
    fi
  done
}

# Prints the limit that the owner's config gives the running worker.
own_maxconn() {
  if [ -e "$RAISED" ] && read -r worker limit <"$RAISED" && [ "$worker" = "$(info Pid)" ]; then
    echo "$limit"
  else
    info Hard_maxconn
  fi
}

# Prints the limit only if someone has changed it since the config was loaded.
changed_maxconn() {
  if can_read; then
    current=$(info Maxconn)
    [ "$current" = "$(own_maxconn)" ] || echo "$current"
  fi
}

current_maxconn() {
  if can_read; then
    info Maxconn
  else
    config_text | awk '
      $1 ~ /^(global|defaults|frontend|listen|backend)$/ { section = $1 }
      section == "global" && $1 == "maxconn" && $2 ~ /^[0-9]+$/ { print $2; exit }'
  fi
}

set_maxconn() {
  begin_setting
  take_back_unfinished_raise
  highest=$(info Hard_maxconn)
  [ "$CONFIGURATOR_VALUE" -le "$highest" ] || raise_maxconn "$highest"
  tell "set maxconn global $CONFIGURATOR_VALUE"
  [ -z "${CONFIGURATOR_UNDO:-}" ] || end_undo
}

unset_maxconn() {
  if begin_undo; then
    take_back_unfinished_raise
    limit=$(own_maxconn)
    tell "set maxconn global $limit"
  fi
  end_undo
}

# raise_maxconn HIGHEST: only a new worker can go above the limit that this one has started with. HAProxy keeps the
# first `maxconn` that it reads. Ours is in the config only for this reload, so it can never keep HAProxy from starting.
raise_maxconn() {
  cannot="HAProxy has started with a limit of $1, and only a reload can raise that, but"
  is_master || fail "$cannot it does not run in master-worker mode (-W)"
  raised_file=$(first_writable_file) || fail "$cannot the sidecar cannot write its config"
  limit=$(own_maxconn)
  : >"$RAISING"
  put_block "$raised_file" top "$(socket_section)
  maxconn $CONFIGURATOR_VALUE"
  has_reloaded=true
  worker=$(try_reload && info Pid) || has_reloaded=false
  [ $has_reloaded = false ] || echo "$worker $limit" >"$RAISED"
  remove_raise
  rm "$RAISING"
  [ $has_reloaded = true ] || fail_after_reload
  [ "$(info Hard_maxconn)" = "$CONFIGURATOR_VALUE" ] || fail "$cannot a file that the sidecar cannot write sets \`maxconn\` first"
}

# A file holds one block, so the raise may have taken the place of our socket.
remove_raise() {
  remove_blocks "$(first_writable_file)"
  put_socket_into_copies
  declare_socket
}

# After a sidecar was killed during a raise, the worker may or may not have our limit.
take_back_unfinished_raise() {
  [ -e "$RAISING" ] || return 0
  remove_raise
  reload_haproxy
  rm "$RAISING"
}
