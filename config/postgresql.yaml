# yaml-language-server: $schema=schema.json
#
# PostgreSQL: slow-query and statement logging, timeouts and work_mem, by ALTER SYSTEM. Open sessions follow at once.
# Each goes back to what postgresql.auto.conf had for it, which is usually nothing.
#
# The commands need psql, so run the sidecar from PostgreSQL's own image. If the user has a password, give the sidecar
# PGPASSWORD. A command takes 10 MB of memory beside the sidecar's own.
#
# ALTER SYSTEM outlives the pod, so the journal must too. Mount the data's volume at /var/lib/postgresql in both
# containers, and keep the data in a folder within it, as with PGDATA=/var/lib/postgresql/pgdata. The journal cannot lie
# in PGDATA itself, which initdb wants empty.
service: postgresql
journal: /var/lib/postgresql/configurator
process:
  name: '^(postgres|postmaster)$'
  exclude: ' (-V|--version|-C|--boot|--check|--single)( |$)'
timeout: 10s
interpreter: sh -ec
env:
  PGHOST: 127.0.0.1
  PGPORT: '5432'
  PGUSER: postgres
  PGDATABASE: postgres
  # A timeout that a Generic has set must not stop the command that takes it back.
  PGOPTIONS: -c statement_timeout=0 -c lock_timeout=0
  FUNCTIONS: |
    # psql quotes the name and the value where the statement has :"name" or :'value'.
    sql() {
      echo "$1" | psql -XqAt -v ON_ERROR_STOP=1 -v name="$CONFIGURATOR_PARAMETER" -v value="$CONFIGURATOR_VALUE"
    }

    fail_on_any_row() {
      rows=$(sql "$1")
      [ -z "$rows" ] || { echo "$rows" >&2; exit 1; }
    }

    # With one of these errors in any of its files, PostgreSQL ignores a reload and tells only its log.
    check_files() {
      fail_on_any_row "SELECT concat(sourcefile, ':', sourceline, ': ', error) FROM pg_file_settings
        WHERE error <> 'setting could not be applied' AND error NOT LIKE '%without restarting%'"
    }

    get_setting() {
      check_files
      sql "SELECT setting FROM pg_file_settings WHERE name = :'name' AND sourcefile LIKE '%/postgresql.auto.conf'
        ORDER BY seqno DESC LIMIT 1"
    }

    # Without our own override of a timeout, which may then cancel even this statement.
    show_setting() {
      PGOPTIONS=$(echo " $PGOPTIONS" | sed "s/ -c $CONFIGURATOR_PARAMETER=0//")
      sql 'SHOW :"name"' 2>/dev/null || sql 'SHOW :"name"'
    }

    set_setting() {
      sql "ALTER SYSTEM SET :\"name\" = :'value'"
    }

    reset_setting() {
      sql 'ALTER SYSTEM RESET :"name"'
    }

    check_command_line() {
      fail_on_any_row "SELECT '$1 is on the command line of postgres, which wins over ALTER SYSTEM'
        WHERE replace(pg_read_file('postmaster.opts'), '-', '_') ~* '\"(_c|__)?$1='"
    }
parameters:
  log_min_duration_statement:
    type: string
    pattern: '-1|0|[1-9][0-9]*(ms|s|min|h)?'
    description: Log the statements that take longer than this, such as 250ms; 0 logs all and -1 none
    get: &get eval "$FUNCTIONS"; get_setting
    effective: &effective eval "$FUNCTIONS"; show_setting
    set: &set eval "$FUNCTIONS"; set_setting
    unset: &unset eval "$FUNCTIONS"; reset_setting
    reapply: never
  log_statement:
    type: enum
    values: [none, ddl, mod, all]
    description: Which statements to log
    get: *get
    effective: *effective
    set: *set
    unset: *unset
    reapply: never
  statement_timeout:
    type: string
    pattern: &duration '0|[1-9][0-9]*(ms|s|min|h)?'
    description: Cancel a statement that takes longer than this, such as 30s; 0 for no limit
    get: *get
    effective: *effective
    set: *set
    unset: *unset
    reapply: never
  lock_timeout:
    type: string
    pattern: *duration
    description: Cancel a statement that waits longer than this for a lock; 0 for no limit
    get: *get
    effective: *effective
    set: *set
    unset: *unset
    reapply: never
  idle_in_transaction_session_timeout:
    type: string
    pattern: *duration
    description: End a session that idles in a transaction for longer than this; 0 for no limit
    get: *get
    effective: *effective
    set: *set
    unset: *unset
    reapply: never
  work_mem:
    type: string
    pattern: '[1-9][0-9]*(kB|MB|GB)'
    description: The memory for each sort or hash before it spills to disk, such as 64MB
    get: *get
    effective: *effective
    set: *set
    unset: *unset
    reapply: never
reload: eval "$FUNCTIONS"; check_files; sql 'SELECT pg_reload_conf()'
verify: |
  eval "$FUNCTIONS"
  {%- for name, value in parameters | items if value is not none %}
  check_command_line {{ name }}
  {%- endfor %}
