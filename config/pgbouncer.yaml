# yaml-language-server: $schema=schema.json
#
# PgBouncer: the pools' mode and sizes, by editing its own pgbouncer.ini. Each line goes back to what it was.
#
# Mount the folder of pgbouncer.ini in both containers, on a volume that can be written, such as an emptyDir that an init
# container fills. List the user `pgbouncer` under `stats_users` or `admin_users`, and give the sidecar PGPASSWORD.
#
# `verify` needs psql, which takes 10 MB of memory beside the sidecar's own.
#
# A database or a user that has a mode or a size of its own keeps it.
service: pgbouncer
process:
  name: '^pgbouncer$'
timeout: 10s
env:
  PGHOST: 127.0.0.1
  PGPORT: '6432'
  PGUSER: pgbouncer
  FUNCTIONS: |
    show_setting() {
      config=$(psql -XAt -d pgbouncer -c 'SHOW CONFIG') || exit
      row=$(echo "$config" | grep "^$CONFIGURATOR_PARAMETER|") || { echo 'PgBouncer has no such setting' >&2; exit 1; }
      echo "$row" | cut -d '|' -f 2
    }
parameters:
  pool_mode:
    type: enum
    values: [session, transaction, statement]
    description: How long a client keeps a server connection
    edit: {path: /etc/pgbouncer/pgbouncer.ini, format: ini, key: pgbouncer.pool_mode}
    effective: &effective eval "$FUNCTIONS"; show_setting
  default_pool_size:
    type: integer
    min: 1
    max: 100000
    description: The most server connections for each pair of user and database
    edit: {path: /etc/pgbouncer/pgbouncer.ini, format: ini, key: pgbouncer.default_pool_size}
    effective: *effective
  min_pool_size:
    type: integer
    min: 0
    max: 100000
    description: The server connections that each pool keeps open
    edit: {path: /etc/pgbouncer/pgbouncer.ini, format: ini, key: pgbouncer.min_pool_size}
    effective: *effective
  reserve_pool_size:
    type: integer
    min: 0
    max: 100000
    description: The further connections that a pool may open when clients have waited
    edit: {path: /etc/pgbouncer/pgbouncer.ini, format: ini, key: pgbouncer.reserve_pool_size}
    effective: *effective
  max_client_conn:
    type: integer
    min: 1
    max: 1000000
    description: The most clients at once
    edit: {path: /etc/pgbouncer/pgbouncer.ini, format: ini, key: pgbouncer.max_client_conn}
    effective: *effective
  max_db_connections:
    type: integer
    min: 0
    max: 100000
    description: The most server connections for each database; 0 for no limit
    edit: {path: /etc/pgbouncer/pgbouncer.ini, format: ini, key: pgbouncer.max_db_connections}
    effective: *effective
reload: {signal: HUP}
# PgBouncer tells only its log of a line that it refuses: even RELOAD succeeds. So ask it for each value that is set.
verify: |
  config=$(psql -XAt -d pgbouncer -c 'SHOW CONFIG') || exit
  expect() {
    actual=$(echo "$config" | grep "^$1|" | cut -d '|' -f 2)
    [ "$actual" = "$2" ] || { echo "PgBouncer has $1 = $actual, not $2; see its log" >&2; exit 1; }
  }
  {% if parameters.pool_mode is not none %}expect pool_mode {{ parameters.pool_mode }}{% endif %}
  {% if parameters.default_pool_size is not none %}expect default_pool_size {{ parameters.default_pool_size }}{% endif %}
  {% if parameters.min_pool_size is not none %}expect min_pool_size {{ parameters.min_pool_size }}{% endif %}
  {% if parameters.reserve_pool_size is not none %}expect reserve_pool_size {{ parameters.reserve_pool_size }}{% endif %}
  {% if parameters.max_client_conn is not none %}expect max_client_conn {{ parameters.max_client_conn }}{% endif %}
  {% if parameters.max_db_connections is not none %}expect max_db_connections {{ parameters.max_db_connections }}{% endif %}
