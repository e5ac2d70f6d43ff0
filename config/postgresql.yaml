# yaml-language-server: $schema=schema.json
#
# PostgreSQL: slow-query and statement logging, timeouts and work_mem, by ALTER SYSTEM. Open sessions follow at once.
# Each goes back to what postgresql.auto.conf had for it, which is usually nothing. A note of that stands beside our value
# in the file, so that a replica which is copied from this server goes back too.
#
# `offer` adds whatever else a reload can change, also of the extensions that are loaded. `withhold` below lists what
# `all` and patterns leave out, besides free text and the developer options.
#
# A change is refused if it needs a restart, if a role, a database or the command line overrides it, or if its reload
# would also load someone else's edit of a setting. An undo does not wait for such an edit, so that a change expires on
# time. PostgreSQL does not tell which pg_hba.conf it has loaded, so an edit of that file holds up nothing.
#
# The commands need psql, so run the sidecar from PostgreSQL's own image. A command takes 10 MB of memory beside the
# sidecar's own. They find the server's socket or port, and a superuser and its password in the variables of the official
# image, Bitnami's or Red Hat's, in the files that their *_FILE forms name, or in PGPASSWORD.
#
# ALTER SYSTEM outlives the pod. The next pod undoes it by an undo record on the data's volume, wherever that is mounted.
# The sidecar reaches it if it mounts that volume too, as an injected one does, or has PostgreSQL's UID.
service: postgresql
process:
  name: '^(postgres|postmaster)$'
  # Not initdb's helpers, nor the server on which the official image or Harbor's runs its init scripts, nor that one's children.
  exclude: ' (-V|--version|-C|--boot|--check|--single)( |$)| -c listen_addresses= -p \d+$|/pg\d+ -c listen_addresses=$|^postgres: '
timeout: 10s
interpreter: sh -ec
functions: [app.sh, passwords.sh, psql.sh, postgresql.sh]
env:
  # Empty ones are found at run time. The app's own may be meant for another server.
  PGHOST: ''
  PGPORT: ''
  PGUSER: ''
  PGDATABASE: ''
  PGSSLMODE: ''
  # What a Generic has set must not stop the command that takes it back: a timeout, too little memory under a
  # `temp_file_limit`, or `serializable` on a standby. Older servers lack the last two timeouts.
  PGOPTIONS: >-
    -c statement_timeout=0 -c lock_timeout=0 -c work_mem=4MB -c default_transaction_isolation=read\ committed
    {%- for name in parameters if name in ["idle_session_timeout", "transaction_timeout"] %} -c {{ name }}=0{% endfor %}
  # The roles and databases that may keep a value of their own, with commas between them.
  EXEMPT: ''
  # With one of these errors in any of its files, PostgreSQL ignores a reload and tells only its log.
  FILE_ERRORS: |
    SELECT concat(sourcefile, ':', sourceline, ': ', error) FROM pg_file_settings
    WHERE error <> 'setting could not be applied' AND error NOT LIKE '%without restarting%'
  # The value in use, spelt as in postgresql.auto.conf if PostgreSQL takes that for the same, as it does `on` for `pglz`.
  AS_STORED: |
    SELECT current_setting(:'name') AS shown \gset
    SELECT coalesce((
      SELECT CASE WHEN set_config(running.name, files.setting, true) = :'shown' THEN files.setting END
      FROM pg_settings AS running JOIN pg_file_settings AS files ON lower(files.name) = lower(running.name)
      WHERE lower(running.name) = lower(:'name') AND vartype IN ('enum', 'string') AND context IN ('user', 'superuser')
        AND applied AND files.sourcefile LIKE '%/postgresql.auto.conf'
      LIMIT 1
    ), :'shown')
  # Why ALTER SYSTEM and a reload would not give every session the value, or could not be taken back.
  OBSTACLES: |
    SELECT name || ' changes only with a restart of PostgreSQL' FROM pg_settings
    WHERE lower(name) = lower(:'name') AND context = 'postmaster'
    UNION ALL
    SELECT name || ' is on the command line of postgres, which wins over ALTER SYSTEM' FROM pg_settings
    WHERE lower(name) = lower(:'name')
      AND (source = 'command line' OR replace(pg_read_file('postmaster.opts'), '-', '_') ~* ('"(_c|__)?' || name || '='))
    UNION ALL
    SELECT 'a transaction_timeout under 1s would also end each login, and lock out the undo'
    WHERE lower(:'name') = 'transaction_timeout' AND :'value' ~ '^0*[1-9][0-9]{0,2}(ms)?$|us$'
    UNION ALL
    SELECT format('%s is set for %s, which wins over ALTER SYSTEM; reset it there, or list it under EXEMPT in the config''s env',
      own, coalesce(nullif(concat_ws(' in ', 'the role ' || rolname, 'the database ' || datname), ''), 'all roles'))
    FROM pg_db_role_setting
      LEFT JOIN pg_roles ON pg_roles.oid = setrole
      LEFT JOIN pg_database ON pg_database.oid = setdatabase
      CROSS JOIN unnest(setconfig) AS own
    WHERE lower(split_part(own, '=', 1)) = lower(:'name') AND lower(own) <> lower(:'name' || '=' || :'value')
      AND rolcanlogin IS NOT false
      AND NOT ARRAY[rolname, datname]::text[] && regexp_split_to_array(:'exempt', '\s*,\s*')
  # What someone else has put in the files, and a reload would load. Two spellings that may be one value do not count.
  PENDING_EDITS: |
    WITH units (unit, size) AS (
      VALUES ('B', 1), ('kB', 2^10), ('8kB', 2^13), ('MB', 2^20), ('GB', 2^30), ('TB', 2^40),
        ('us', 0.001), ('ms', 1), ('s', 1e3), ('min', 6e4), ('h', 36e5), ('d', 864e5)
    ), files AS (
      SELECT *, lower(setting) AS word,
        -- Not octal, hexadecimal or with an exponent.
        regexp_match(setting, '^(-?(?:0|[1-9]\d*)(\.\d+)?) *([a-zA-Z]*)$') AS number
      FROM pg_file_settings
    ), running AS (
      SELECT * FROM pg_settings, left('configurator.' || replace(lower(name), '.', '__'), 63) AS note
      WHERE context NOT IN ('postmaster', 'internal') AND source IN ('default', 'environment variable', 'configuration file')
        AND lower(name) <> lower(:'name')
        AND coalesce(current_setting(note, true), '') = '' AND note NOT IN (SELECT lower(name) FROM files)
    ), edits (place) AS (
      SELECT format('%s at %s:%s', running.name, files.sourcefile, files.sourceline)
      FROM running
        JOIN files ON lower(files.name) = lower(running.name) AND applied
        LEFT JOIN units AS base ON base.unit = running.unit
        LEFT JOIN units AS given ON given.unit = number[3]
        CROSS JOIN LATERAL (
          SELECT number[1]::float * CASE number[3] WHEN '' THEN 1 ELSE given.size / base.size END
        ) AS converted (amount)
      WHERE (pg_stat_file(files.sourcefile)).change >= date_trunc('second', pg_conf_load_time())
        AND word NOT IN (lower(running.setting), lower(reset_val))
        AND CASE
          WHEN vartype = 'integer' THEN number[2] IS NULL AND abs(amount - reset_val::float) > 0.5
          WHEN vartype = 'real' THEN abs(amount - reset_val::float) > abs(amount) * 1e-5
          -- PostgreSQL rewrites these, and an extension may rewrite its own.
          WHEN vartype = 'string' THEN running.name !~* '\.|^(datestyle|client_encoding|default_text_search_config|application_name|log_directory)$'
          WHEN word IN ('on', 'true', 'yes', '1') THEN reset_val = 'off'
          WHEN word IN ('off', 'false', 'no', '0') THEN reset_val <> 'off'
          ELSE word IN (SELECT lower(choice) FROM unnest(enumvals) AS choice)
        END
      UNION ALL
      SELECT format('the removal of %s from %s', name, sourcefile) FROM running
      WHERE source = 'configuration file' AND reset_val <> boot_val AND lower(name) NOT IN (SELECT lower(name) FROM files)
    )
    SELECT 'a reload would also load an edit that is not ours: ' || string_agg(place, ', ')
      || '; load it with pg_reload_conf(), or take it back'
    FROM edits HAVING count(*) > 0
  # The list for `offer`. A value is left to `effective` if we override it, or if the file spells it another way.
  SETTINGS: |
    WITH stored AS (
      SELECT lower(name) AS name, setting FROM pg_file_settings WHERE applied AND sourcefile LIKE '%/postgresql.auto.conf'
    )
    SELECT concat_ws(chr(9), lower(name), CASE
      WHEN context = 'postmaster' THEN 'restart=true'
      WHEN context = 'internal' THEN 'refused=PostgreSQL only reports it'
      WHEN name ~ '^transaction_(isolation|read_only|deferrable)$' THEN 'refused=it belongs to one transaction'
      WHEN name = 'primary_conninfo' THEN 'refused=it may hold a password'
      ELSE concat_ws(chr(9),
        'type=' || replace(vartype, 'bool', 'boolean'),
        'values=' || array_to_string(array_remove(enumvals, ''), ','),
        -- A reload takes less, but the server would not start again.
        'min=' || CASE WHEN name IN ('min_wal_size', 'max_wal_size')
          THEN (2 * pg_size_bytes(current_setting('wal_segment_size')) / 1048576)::text ELSE min_val END,
        'max=' || max_val,
        'unit=' || unit,
        'suffixes=' || CASE WHEN unit LIKE '%B' THEN 'B,kB,MB,GB,TB' WHEN unit <> '' THEN 'us,ms,s,min,h,d' END,
        CASE WHEN category = 'Developer Options' THEN 'withheld=it is a developer option, and some of those destroy data' END,
        CASE WHEN source <> 'client' AND current_setting(name) !~ '[[:cntrl:]]' AND (vartype NOT IN ('enum', 'string')
          OR (lower(name), setting) IN (SELECT * FROM stored) OR lower(name) NOT IN (SELECT name FROM stored))
          THEN 'value=' || CASE WHEN name LIKE 'tcp%' THEN concat(reset_val, unit) ELSE current_setting(name) END END,
        'description=' || regexp_replace(concat_ws(' ', short_desc, extra_desc), '[[:space:]]+', ' ', 'g'))
      END)
    FROM pg_settings
parameters:
  log_min_duration_statement:
    type: string
    pattern: '-1|0|[1-9][0-9]*(ms|s|min|h)?'
    description: Log the statements that take longer than this, such as 250ms; 0 logs all and -1 none
    get: &get get_setting
    effective: &effective show_setting
    set: &set set_setting
    unset: &unset reset_setting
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
settings:
  list: list_settings
  each:
    pattern: '[ -~]*'
    get: *get
    effective: *effective
    set: *set
    unset: *unset
    reapply: never
  withhold:
    it can weaken authentication, encryption, access rights or an audit:
      ['*auth*', '*password*', '*crypt*', 'ssl*', '*.ssl*', '*_ssl*', 'krb_*', 'gss_*', 'scram_*', 'md5_*', db_user_namespace,
       '*privileges*', '*audit*', log_file_mode, 'allow_*', event_triggers,
       'anon.*', 'credcheck.*', 'pg_tde.*', 'sepgsql.*', 'set_user.*']
    it changes what the text of a statement means, which can open the way to SQL injection:
      [standard_conforming_strings, backslash_quote, array_nulls, transform_null_equals]
    it can weaken durability:
      ['*fsync*', '*sync_method', 'synchronous_*', full_page_writes, '*checksum*', wal_writer_delay, 'archive_*', sync_replication_slots]
    it silently leaves rows out of a statement's result: [gin_fuzzy_search_limit]
    it turns triggers and foreign keys off: [session_replication_role]
    it can remove data, WAL or logs that no undo brings back:
      ['*keep_size', '*keep_time', '*_slot_timeout', summarize_wal, recovery_min_apply_delay, vacuum_defer_cleanup_age,
       log_truncate_on_rotation]
    it could lock out the undo: ['*read_only', tcp_user_timeout]
    beside the other log_*_stats it would keep the server from starting: [log_statement_stats]
reload: sql "$(refuse "$FILE_ERRORS"; echo 'SELECT pg_reload_conf()')"
