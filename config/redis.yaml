# yaml-language-server: $schema=schema.json
#
# Redis: the memory limit and the slow log. Each goes back to what it was before it was set.
#
# The commands need redis-cli, so run the sidecar from Redis's own image, as examples/redis does. If Redis has a
# password, give the sidecar REDISCLI_AUTH. Without -e, redis-cli exits 0 on a wrong password or a bad value.
# A command takes 7 MB of memory beside the sidecar's own.
service: redis
process:
  name: '^redis-server$'
  exclude: '\[sentinel\]| (--sentinel|-v|--version)( |$)'
timeout: 10s
parameters:
  maxmemory:
    type: string
    # Redis answers OK to an empty value.
    pattern: '[1-9][0-9]*[kmg]b'
    description: The memory limit, such as 512mb
    get: {run: [redis-cli, -e, -p, '6379', config, get, maxmemory], match: '\n(\d+)'}
    set: [redis-cli, -e, -p, '6379', config, set, maxmemory, '{{ value }}']
  maxmemory_policy:
    type: enum
    values: [noeviction, allkeys-lru, allkeys-lfu, allkeys-random, volatile-lru, volatile-lfu, volatile-random, volatile-ttl]
    description: What to evict at the limit
    get: {run: [redis-cli, -e, -p, '6379', config, get, maxmemory-policy], match: '\n([a-z-]+)'}
    set: [redis-cli, -e, -p, '6379', config, set, maxmemory-policy, '{{ value }}']
  slowlog_micros:
    type: integer
    min: -1
    description: Log commands that take longer than this; 0 logs all and -1 none
    get: {run: [redis-cli, -e, -p, '6379', config, get, slowlog-log-slower-than], match: '\n(-?\d+)'}
    set: [redis-cli, -e, -p, '6379', config, set, slowlog-log-slower-than, '{{ value }}']
