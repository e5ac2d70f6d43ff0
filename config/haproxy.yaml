# yaml-language-server: $schema=schema.json
#
# HAProxy: drain a server at once, and change the connection limit by a reload.
#
# Mount one emptyDir at /run/configurator in both containers, and start HAProxy in master-worker mode with a second file:
#
#   haproxy -W -db -f /usr/local/etc/haproxy/haproxy.cfg -f /run/configurator/haproxy.cfg
#
# `check` needs haproxy and its config, so run the sidecar from HAProxy's own image.
service: haproxy
process:
  name: '^haproxy$'
timeout: 10s
parameters:
  drain.*:
    key: '[\w.-]+/[\w.-]+'
    description: Send no new requests to this server, as in drain.app/web-3
    # The socket reports a failure only as text, so any answer is one.
    enable:
      socket: {address: /run/configurator/haproxy.sock, send: 'set server {{ key }} state drain'}
      match: '^\s*$'
    disable:
      socket: {address: /run/configurator/haproxy.sock, send: 'set server {{ key }} state ready'}
      # A server that does not exist needs no undoing.
      match: '^\s*(?:No such (?:server|backend)\.)?\s*$'
    reload: false
    # A reload forgets every drain.
    reapply: reload
  maxconn:
    type: integer
    min: 1
    max: 100000
    default: 2000
    description: The most connections at once
files:
  - path: /run/configurator/haproxy.cfg
    template: |
      global
        maxconn {{ parameters.maxconn }}
        stats socket /run/configurator/haproxy.sock mode 600 level admin
        description revision-{{ revision }}
check: [haproxy, -c, -f, /usr/local/etc/haproxy/haproxy.cfg, -f, /run/configurator/haproxy.cfg]
# The reload is over only when there is a new worker. A drain that is set again before that would go to the old one.
reload:
  steps:
    - cat /proc/{{ process.pid }}/task/*/children > /run/configurator/workers
    - {signal: USR2}
    - |
      for _ in $(seq 100); do
        for pid in $(cat /proc/{{ process.pid }}/task/*/children); do
          grep -qw "$pid" /run/configurator/workers || exit 0
        done
        sleep 0.05
      done
# A reload can pass the check and still fail, as on a port that is taken.
verify:
  socket: {address: /run/configurator/haproxy.sock, send: show info}
  match: 'revision-{{ revision }}'
