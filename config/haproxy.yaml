# yaml-language-server: $schema=schema.json
#
# HAProxy: drain a server at once, and change the connection limit by a reload.
#
# Mount one emptyDir at /run/configurator in both containers, and start HAProxy in master-worker mode with one more
# file. Name it first, since HAProxy keeps the first `maxconn` that it reads:
#
#   haproxy -W -db -f /run/configurator/haproxy.cfg -f /usr/local/etc/haproxy/haproxy.cfg
#
# `check` needs haproxy and its config, so run the sidecar from HAProxy's own image. The other commands need socat or
# perl. The official images have socat since October 2025, and those on Debian also have perl. `check` takes
# 15 MB of memory beside the sidecar's own, and more for a large config.
service: haproxy
process:
  name: '^haproxy$'
  exclude: ' (-c|-v+)( |$)'
timeout: 10s
# Someone else's reload forgets every drain, and the master process stays the same.
drift: {every: 10s, action: repair}
interpreter: sh -ec
env:
  FUNCTIONS: |
    socket=/run/configurator/haproxy.sock

    fail() {
      echo "$1" >&2
      exit 1
    }

    ask() {
      if command -v socat >/dev/null; then
        echo "$1" | socat -t 5 - "UNIX-CONNECT:$socket"
      else
        perl -MIO::Socket::UNIX -e '$s = IO::Socket::UNIX->new(shift) or die "$!\n"; print $s "@ARGV\n"; print <$s>' \
          "$socket" "$1"
      fi
    }

    # The socket reports a failure only as text, so any answer is one.
    set_state() {
      answer=$(ask "set server $CONFIGURATOR_KEY state $1")
      [ -z "$answer" ] || fail "$answer"
    }

    # The server's srv_admin_state, or 0 if there is no such server. These are two of its bits.
    MAINT=1 DRAIN=8
    admin_state() {
      servers=$(ask "show servers state ${CONFIGURATOR_KEY%/*}")
      echo "$servers" | awk -v name="${CONFIGURATOR_KEY#*/}" '$1 != "#" && $4 == name { print $7 }' | grep . || echo 0
    }

    # This file exists while the server is kept from new requests on a Generic's behalf.
    marker=/run/configurator/drained.$(echo "$CONFIGURATOR_KEY" | tr / @)

    # HAProxy loads its state files at each reload and start, and someone may have saved our drain in one.
    forget_saved_drain() {
      base=$(own_setting server-state-base)
      for name in $(own_setting server-state-file) $(own_setting server-state-file-name) "${CONFIGURATOR_KEY%/*}"; do
        case $name in
          /*) ;;
          *) name=${base:+$base/}$name ;;
        esac
        case $name in
          /*) file=/proc/$CONFIGURATOR_PID/root$name ;;
          *) file=/proc/$CONFIGURATOR_PID/cwd/$name ;;
        esac
        if [ -f "$file" ] && states=$(awk -v server="$CONFIGURATOR_KEY" \
          '$2 "/" $4 == server && int($7 / 8) % 2 { $7 -= 8; found = 1 } { print } END { exit !found }' "$file"); then
          printf '%s\n' "$states" > "$file"
        fi
      done
    }

    own_setting() {
      awk -v name="$1" '$1 == name { gsub(/"/, "", $2); print $2 }' /usr/local/etc/haproxy/haproxy.cfg
    }

    # A reload forgets the states and weights that anyone has given to servers. Takes `show servers state` from before.
    carry_over_servers() {
      awk 'NF > 9 && $1 != "#" {
        command = "set server " $2 "/" $4
        in_maintenance = $7 % 2; disabled_in_config = int($7 / 4) % 2; drained = int($7 / 8) % 2
        if (drained) print command " state drain"
        else if (in_maintenance != disabled_in_config) print command " state " (in_maintenance ? "maint" : "ready")
        if ($8 != $9) print command " weight " $8
      }' "$1" | while read -r command; do ask "$command"; done
    }
parameters:
  drain.*:
    key: '[\w.:-]+/[\w.:-]+'
    description: Send no new requests to this server, as in drain.app/web-3
    get: |
      eval "$FUNCTIONS"
      state=$(admin_state)
      if [ $((state & DRAIN)) != 0 ] || { [ $((state & MAINT)) != 0 ] && [ -e "$marker" ]; }; then
        echo true
      else
        echo false
      fi
    # `state drain` and `state ready` both end a maintenance. So a server that is disabled is left as it is, and an undo
    # leaves someone else's drain.
    enable: |
      eval "$FUNCTIONS"
      state=$(admin_state)
      [ $((state & DRAIN)) != 0 ] || touch "$marker"
      [ $((state & (MAINT | DRAIN))) != 0 ] || set_state drain
    disable: |
      eval "$FUNCTIONS"
      state=$(admin_state)
      if [ -e "$marker" ] || [ -z "$CONFIGURATOR_UNDO" ]; then
        forget_saved_drain
        [ $((state & DRAIN)) = 0 ] || set_state ready
      fi
      rm -f "$marker"
    reload: false
    # A reload forgets every drain.
    reapply: reload
  # It has no default, so that the limit in your own config holds until a Generic sets one.
  maxconn:
    type: integer
    min: 1
    max: 100000
    description: The most connections at once
    effective:
      socket: {address: /run/configurator/haproxy.sock, send: show info}
      match: '\nMaxconn: (\d+)'
files:
  - path: /run/configurator/haproxy.cfg
    template: |
      global
        {%- if parameters.maxconn %}
        maxconn {{ parameters.maxconn }}
        {%- endif %}
        stats socket /run/configurator/haproxy.sock mode 600 level admin
        setenv CONFIG_REVISION {{ revision }}
check: [haproxy, -c, -f, /run/configurator/haproxy.cfg, -f, /usr/local/etc/haproxy/haproxy.cfg]
# The reload is over only when a new worker answers on the socket. A drain that is set again before that would go to the
# old one. A new child process is not enough: from 3.1 on, it is forked before it has read the config.
reload:
  steps:
    # The workers are not asked of the socket, which reloads that failed can leave dead until one succeeds.
    - |
      eval "$FUNCTIONS"
      cat /proc/{{ process.pid }}/task/*/children > /run/configurator/old-workers
      ask 'show servers state' > /run/configurator/old-servers || true
    - {signal: USR2}
    # Both workers share the socket for a moment, so ask until three answers in a row are from the new one. If no new
    # worker comes, `verify` reports it.
    - |
      eval "$FUNCTIONS"
      deadline=$(($(date +%s) + 8))
      in_a_row=0
      while [ $in_a_row -lt 3 ] && [ "$(date +%s)" -lt $deadline ]; do
        sleep 0.02
        pid=$(ask 'show info' 2>/dev/null | sed -n 's/^Pid: //p')
        if [ -n "$pid" ] && ! grep -qw "$pid" /run/configurator/old-workers; then
          in_a_row=$((in_a_row + 1))
        else
          in_a_row=0
        fi
      done
      carry_over_servers /run/configurator/old-servers || true
verify:
  steps:
    # A reload can pass the check and still fail, as on a port that is taken.
    - socket: {address: /run/configurator/haproxy.sock, send: show env CONFIG_REVISION}
      match: '={{ revision }}'
    # With the files in the other order, HAProxy ignores this limit if your own config has one.
    - socket: {address: /run/configurator/haproxy.sock, send: show info}
      match: '\nMaxconn: {% if parameters.maxconn %}{{ parameters.maxconn }}\n{% endif %}'
