# yaml-language-server: $schema=schema.json
#
# HAProxy: drain a server, and change the connection limit.
#
# The recipe finds the config on HAProxy's command line, and sends commands to an admin `stats socket` or to the master
# CLI (-S), for which it needs no socat. If there is neither, it adds a marked block with a socket in /dev/shm:
# - A config on a read-only mount gets it before HAProxy starts, in the copy that `inject` and the label make.
# - A config that HAProxy's user can write, in the image or on an emptyDir, gets it at the first change, by a reload.
#
# A `maxconn` above the one that HAProxy has started with also takes a reload. A reload needs master-worker mode (-W),
# and loads the config as it is by then. It keeps the states and weights of servers.
#
# A hand-written pod needs shareProcessNamespace, HAProxy's user and an emptyDir at /run/configurator. To add lines of
# your own, replace the file below, and start HAProxy with `-f /run/configurator/haproxy.cfg` before its own config. Then
# `check` runs haproxy, which takes 15 MB of memory beside the sidecar's own, and more for a large config.
service: haproxy
process:
  name: '^haproxy$'
  exclude: ' (-c|-v+)( |$)'
editable: '/haproxy(/conf(\.d)?)?$|\.cfg$'
timeout: 60s
# Someone else's reload forgets every value, and the master process stays the same.
drift: {every: 10s, action: repair}
interpreter: sh -ec
functions: [app.sh, blocks.sh, copies.sh, haproxy-socket.sh, haproxy-reload.sh, haproxy.sh]
env:
  SHARED_DIR: /run/configurator
  SOCKET_DIR: /dev/shm
parameters:
  drain.*:
    key: '[\w.:-]+/[\w.:-]+'
    description: Send no new requests to this server, as in drain.app/web-3
    get: is_drained
    enable: drain
    disable: undrain
    reload: false
    verify: false
    reapply: reload
  maxconn:
    type: integer
    min: 1
    max: 100000
    description: The most connections at once
    get: changed_maxconn
    effective: current_maxconn
    set: set_maxconn
    unset: unset_maxconn
    reload: false
    verify: false
    reapply: reload
files:
  - path: /run/configurator/haproxy.cfg
    template: |
      global
        stats socket /run/configurator/haproxy.sock mode 600 level admin
        setenv CONFIG_REVISION {{ revision }}
check: check_files
reload: load_files
verify: {run: 'verify_files {{ revision }}', timeout: 10s}
