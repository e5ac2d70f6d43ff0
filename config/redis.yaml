# yaml-language-server: $schema=schema.json
#
# Redis or Valkey: the memory limit and the slow log. Each goes back to what it was before it was set, also in redis.conf
# if Sentinel or anyone's CONFIG REWRITE has saved it there.
#
# `offer` adds the other settings that CONFIG SET can change. `withhold` below lists what `all` and patterns leave out,
# besides free text. Redis tells their types only in errors, so the recipe once sends some 400 commands that are made to
# fail. They change nothing, but count in `errorstats`.
#
# The commands need sh, awk, and redis-cli or valkey-cli, so run the sidecar from the server's own image, as
# examples/redis does. A command takes 7 MB of memory beside the sidecar's own.
#
# They find the server's port or socket, and whether it takes only TLS. They look for its password and for a client
# certificate in the variables, in the files that those name, and in its config. So give the sidecar the server's
# variables and volumes, as `inject` does.
#
# Give both containers the same runAsUser. An undo then changes one line of redis.conf, and otherwise needs a
# CONFIG REWRITE of its own.
service: redis
process:
  name: '^(redis|valkey)-server$'
  exclude: '\[sentinel\]| (--sentinel|-v|--version)( |$)'
timeout: 10s
functions: [app.sh, passwords.sh, redis-conf.sh, redis-login.sh, redis-client.sh, redis-list.sh, redis.sh]
env:
  # No undo brings an evicted key back, so a change that would evict more of the data at once is refused.
  MAX_EVICTED_PERCENT: '10'
  # Empty if Redis is going back to both its own limit and its own policy.
  OUR_MEMORY_SETTINGS: '{{ parameters.maxmemory | default("") }}{{ parameters.maxmemory_policy | default("") }}'
parameters:
  maxmemory:
    type: string
    # Redis answers OK to an empty value.
    pattern: '[1-9][0-9]*[kmg]b'
    description: The memory limit, such as 512mb
    get: get_setting maxmemory
    set: set_setting maxmemory {{ together.maxmemory_policy | default("unchanged") }}
    lasting: true
  maxmemory_policy:
    type: enum
    values: [noeviction, allkeys-lru, allkeys-lfu, allkeys-random, volatile-lru, volatile-lfu, volatile-random, volatile-ttl]
    description: What to evict at the limit
    get: get_setting maxmemory-policy
    set: set_setting maxmemory-policy {{ together.maxmemory | default("unchanged") }}
    lasting: true
  slowlog_micros:
    type: integer
    min: -1
    description: Log commands that take longer than this; 0 logs all and -1 none
    get: get_setting slowlog-log-slower-than
    set: set_setting slowlog-log-slower-than
    lasting: true
settings:
  list: list_settings
  each:
    pattern: '[ -~]*'
    get: get_setting "$CONFIGURATOR_PARAMETER"
    set: set_setting "$CONFIGURATOR_PARAMETER"
    lasting: true
  aliases:
    slowlog-log-slower-than: slowlog_micros
  withhold:
    it can weaken authentication, encryption or access rights:
      ['tls-*', 'acl*', '*auth*', '*user', protected-mode, 'enable-*', sanitize-dump-payload, 'hide-user-data-*']
    it can weaken durability:
      ['append*', no-appendfsync-on-rewrite, save, 'aof-load-*', stop-writes-on-bgsave-error, '*-ignore-disk-write-errors',
       'shutdown-*', 'min-replicas-*', 'min-slaves-*', rdb-version-check, 'cluster-config-*']
    it can lose data, or make a replica differ from its primary:
      ['*-read-only', '*-ignore-maxmemory', repl-diskless-load, rdb-del-sync-files, import-mode, '*-validity-factor',
       propagation-error-behavior]
    it can start a failover that no undo takes back: [cluster-node-timeout]
    it could lock out the undo: [port, '*-port', '*bind*', maxclients, maxmemory-clients]
    the server may not be able to take it back: ['oom-score-*', key-memory-histograms, cluster-slot-stats-enabled]
