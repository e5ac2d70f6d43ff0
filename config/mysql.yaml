# yaml-language-server: $schema=schema.json
#
# MySQL and MariaDB: the slow and the general log, and the connection limit. Each goes back to what it was before it was
# set, and is set again after a restart.
#
# `offer` adds the other global variables that SET can change. `withhold` below lists what `all` and patterns leave out,
# besides free text. MySQL 8 tells no types, so there a choice counts as free text. To learn what is read-only, the
# recipe once sends MySQL a SET for each variable that is made to fail.
#
# The commands need the `mariadb` or `mysql` client, so run the sidecar from the server's own image. A command takes
# 12 MB of memory beside the sidecar's own.
#
# It finds the server's socket or port, and logs in as root or the image's *_ROOT_USER. The password comes from
# MYSQL_PWD, the image's *_ROOT_PASSWORD, or the file that such a variable with _FILE names.
#
# Clients could take every connection that a `max_connections` of ours allows, and lock out its undo. So one client stays
# connected while it is set, and a limit below the number of open connections is refused.
#
# A session gets its own copy of many variables when it connects, such as `long_query_time`, and keeps that.
service: mysql
process:
  name: '^(mysqld|mariadbd)$'
  # Besides what is no server, the temporary ones with which the official and Bitnami's images set up their data.
  exclude: >-
    (?x) \s (-V | --version | --help | --bootstrap | --initialize\S* | --validate-config
    | --skip-networking \s --default-time-zone=SYSTEM
    | --socket=/opt/bitnami/\S+ \s --bind-address=127\.0\.0\.1 \s (.*\s)? --skip-(slave|replica)-start) (\s|$)
timeout: 10s
functions: [app.sh, passwords.sh, mysql-login.sh, mysql-list.sh, mysql.sh]
# Only `with` gives these a value. The app's own may name another server, or a user with few rights.
env:
  MYSQL_HOST: ''
  MYSQL_TCP_PORT: ''
  MYSQL_USER: ''
parameters:
  slow_query_log:
    type: enum
    values: ["ON", "OFF"]
    description: Log the queries that take longer than long_query_time
    get: &get get_global
    set: &set set_global "$CONFIGURATOR_VALUE"
  general_log:
    type: enum
    values: ["ON", "OFF"]
    description: Log every statement
    get: *get
    set: *set
  long_query_time:
    type: string
    pattern: '[0-9]{1,7}(\.[0-9]{1,6})?'
    description: The seconds from which a query is slow, such as 0.5
    get: *get
    set: *set
  max_connections:
    type: integer
    min: 10
    max: 100000
    description: The most clients at once
    get: *get
    set: *set
settings:
  list: list_variables
  each:
    pattern: '[ -~]*'
    get: *get
    set: *set
  withhold:
    it can weaken authentication, encryption, access rights or an audit:
      ['*auth*', '*password*', '*crypt*', 'ssl_*', '*_ssl*', '*tls*', '*secure*', '*proxy*', '*_roles*', '*privilege*',
       partial_revokes, 'keyring*', '*key_management*', '*scrub*', '*audit*', '*firewall*', '*connection_control*', 'pam_*',
       local_infile, log_bin_trust_function_creators, log_raw, sql_log_off]
    it can weaken durability:
      ['sync_*', '*semi_sync*', '*_flush_log_*', '*doublewrite*', '*checksum*', '*write_through*', '*_file_buffering',
       innodb_log_compressed_pages, 'aria_sync_*', 'aria_group_commit*', delay_key_write, flush, autocommit, completion_type]
    it lets the server store what it would refuse: ['*_checks', innodb_snapshot_isolation]
    it silently changes which rows a statement finds, also for a backup or a DELETE: [sql_select_limit, sql_auto_is_null]
    it can make a replica differ from its source:
      [binlog_format, binlog_row_image, binlog_error_action, binlog_order_commits, 'binlog_direct_*', sql_log_bin, 'gtid_*',
       '*_gtid_*', 'server_id*', 'auto_increment_*', '*_exec_mode', '*_skip_counter', '*_preserve_commit_order', 'replicate_*',
       slave_run_triggers_for_rbr, relay_log_recovery, mysql56_temporal_format, mysqlx_document_id_unique_prefix]
    it belongs to a cluster or an engine in which one setting can lose data:
      ['wsrep_*', 'group_replication_*', 'clone_*', 'ndb*', 'rocksdb_*', 'spider_*']
    it can remove data or logs that no undo brings back:
      ['*expire_logs*', max_binlog_total_size, relay_log_space_limit, '*_needed_for_purge', relay_log_purge, aria_log_purge_type,
       event_scheduler, 'system_versioning_*', 'debug*', '*_debug*']
    it could lock out the undo:
      ['*read_only', offline_mode, max_user_connections, extra_max_connections, '*connection_memory_limit',
       max_session_mem_used, net_buffer_length, '*_prealloc_size', 'query_alloc_*', 'transaction_alloc_*', 'thread_pool_*']
    it starts something that no undo takes back: ['*_now', '*_abort', innodb_max_purge_lag_wait]
    the server adjusts it by itself: [innodb_thread_sleep_delay]
