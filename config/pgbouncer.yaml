# yaml-language-server: $schema=schema.json
#
# PgBouncer: the pools' mode and sizes, by editing its own pgbouncer.ini. Each line goes back to what it was.
#
# `offer` adds the other settings that a reload can change. Times are whole seconds, and switches 0 or 1. `withhold`
# below lists what `all` and patterns leave out, besides free text.
#
# Both containers need the folder of pgbouncer.ini. If it is read-only, as a ConfigMap is, `inject` gives them a copy.
#
# The commands need awk and psql, which takes 10 MB of memory beside the sidecar's own. They reach the console by its
# socket, where PgBouncer's own UID needs no password. Or else they log in as one of `stats_users` or `admin_users`, with
# the password in `auth_file`, PGPASSWORD, POSTGRESQL_PASSWORD or DB_PASSWORD.
#
# A reload loads the whole file, discards what was SET on the console, and after a bad line resets the rest to defaults.
# So a change is refused while the console and the file differ in anything else. An undo waits only for a bad line.
# The console shows the options of `*` only while a database of it is in use, and of a user's only some.
#
# These are the settings for the databases and users that have none of their own.
service: pgbouncer
process:
  name: '^pgbouncer$'
timeout: 10s
functions: [app.sh, passwords.sh, psql.sh, pgbouncer.sh]
env:
  # Empty ones are found at run time. The app's own may be meant for the server behind it.
  PGHOST: ''
  PGPORT: ''
  PGUSER: ''
  PGSSLMODE: ''
  PGOPTIONS: ''
  PGDATABASE: pgbouncer
  EDITED_FILE: /etc/pgbouncer/pgbouncer.ini
  COMPARE: |
    # The options of a line in each section, by the minor version that brought them.
    BEGIN {
      add_options("databases", 0, "dbname host port user password auth_user client_encoding datestyle timezone pool_mode")
      add_options("databases", 0, "pool_size min_pool_size reserve_pool max_db_connections connect_query application_name")
      add_options("databases", 19, "auth_dbname")
      add_options("databases", 22, "auth_query")
      add_options("databases", 23, "server_lifetime")
      add_options("databases", 24, "reserve_pool_size max_db_client_connections load_balance_hosts")
      add_options("users", 0, "pool_mode max_user_connections")
      add_options("users", 23, "pool_size")
      add_options("users", 24, "reserve_pool_size max_user_client_connections")
      add_options("users", 24, "idle_transaction_timeout query_timeout client_idle_timeout")
      add_options("users", 25, "transaction_timeout")
      add_options("peers", 0, "host port pool_size")
      NEWEST_KNOWN = 25
    }

    # The console's tables, by the first column and the column's name.
    NR == 2 { split($0, parts, "."); version = parts[2] + 0 }
    ($1 == "key" && $2 == "value") || ($1 == "name" && $2 ~ /^(host|pool_mode|pool_size)$/) {
      table = $1 == "key" ? "settings" : $2 == "host" ? "databases" : "users"
      split($0, columns, "\t")
      next
    }
    table == "settings" { settings[$1]; for (i = 2; i <= NF; i++) setting[$1, columns[i]] = $i }
    table == "databases" && $1 != "pgbouncer" { databases[$1] }
    table ~ /databases|users/ { for (i = 1; i <= NF; i++) shown[table, $1, columns[i]] = trim($i) }

    END {
      read_file(setting["conffile", "value"], "the config")
      for (key in settings) compare_setting(key)
      for (entry in options) {
        split(entry, parts, SUBSEP)
        if (parts[1] != "peers" && parts[2] != "*") compare_options(parts[1], parts[2], entry)
      }
      for (name in databases) {
        if (("databases", name) in options) continue
        if (("databases", "*") in options) compare_options("databases", name, "databases" SUBSEP "*")
        else not_loaded("the removal of the database " name)
      }
      exit failed
    }

    function compare_setting(key,    running, is_ours) {
      running = setting[key, "value"]
      is_ours = index(" " ENVIRON["CONFIGURATOR_EDITED_KEYS"] " ", " pgbouncer." key " ") > 0
      if (is_ours) {
        if (subject == "ours" && (key in value) && !is_same(value[key], running))
          fail(place[key] ": PgBouncer still has " key " = " running \
            (setting[key, "changeable"] == "no" ? ", which changes only with a restart" : "; see its log"))
      } else if (setting[key, "changeable"] == "no") {
        return
      } else if (key in value) {
        if (!is_same(value[key], running)) not_loaded(place[key] ": " key)
      } else if (setting[key, "default"] != "" && !is_same(setting[key, "default"], running)) {
        not_loaded("the default of " key)
      }
    }

    # Reads it where PgBouncer does, or else where the sidecar has it.
    function read_file(path, wanted_by,    file, line, number, status) {
      file = "/proc/" ENVIRON["CONFIGURATOR_PID"] (path ~ /^\// ? "/root" : "/cwd/") path
      if ((status = (getline line < file)) < 0) status = (getline line < (file = path))
      if (status < 0 || ++depth > 10) bad_line(wanted_by, "cannot read " path)
      for (; status > 0 && depth <= 10; status = (getline line < file)) read_line(trim(line), path ":" ++number)
      depth -= status >= 0
      close(file)
    }

    function read_line(line, where,    key, text) {
      if (line ~ /^([;#]|$)/) return
      if (line ~ /^%include[ \t]/) return read_file(trim(substr(line, 9)), where)
      if (line ~ /^\[(pgbouncer|databases|users|peers)\]/) return section = substr(line, 2, index(line, "]") - 2)
      if (section == "" || line !~ /^([A-Za-z0-9_.*-]+|["'].*["'])[ \t]*=/) return bad_line(where, "no setting or known section")
      key = trim(substr(line, 1, index(line, "=") - 1))
      text = trim(substr(line, index(line, "=") + 1))
      if (section != "pgbouncer") return read_options(key, text, where)
      if (!(key in settings)) return bad_line(where, "unknown setting " key)
      if (is_number(setting[key, "default"]) && !is_number(text)) return bad_line(where, key " is no number")
      if (!is_choice(key, tolower(text))) return bad_line(where, key " has no such choice")
      value[key] = text
      place[key] = where
    }

    # A line such as `app = host=db port=5432`. Of two with one name, the last counts.
    function read_options(name, text, where,    words, count, i, pair) {
      gsub(/["']/, "", name)
      gsub(/'[^']*'/, "'", text)
      gsub(/[ \t]*=[ \t]*/, "=", text)
      options[section, name] = text
      place[section, name] = where
      count = split(text, words, " ")
      for (i = 1; i <= count; i++) {
        if (split(words[i], pair, "=") < 2) return bad_line(where, "an option has no value")
        if (!is_option(pair[1])) return bad_line(where, "unknown option for [" section "]")
        if (pair[2] !~ /^'/ && !is_choice(pair[1], tolower(pair[2]))) return bad_line(where, "unknown mode")
      }
    }

    # Compares a database or a user with its line, in the options that the console shows.
    function compare_options(table, name, entry,    words, count, i, pair) {
      if (!((table, name, "name") in shown)) return not_loaded(place[entry] ": " name " in [" table "]")
      if (shown[table, name, "pool_mode"] != "" && options[entry] !~ /pool_mode=/)
        not_loaded(place[entry] ": the pool_mode of " name)
      count = split(options[entry], words, " ")
      for (i = 1; i <= count; i++) {
        split(words[i], pair, "=")
        if (pair[1] == "dbname") pair[1] = "database"
        # For 0 or less, the console may show the general setting.
        if (!((table, name, pair[1]) in shown) || pair[2] ~ /^('|-|0$)/) continue
        if (!is_same(pair[2], shown[table, name, pair[1]])) not_loaded(place[entry] ": the " pair[1] " of " name)
      }
    }

    function add_options(table, first_version, names,    list, i) {
      for (i = split(names, list, " "); i > 0; i--) since[table, list[i]] = first_version
    }

    # A later version may take any general setting as an option.
    function is_option(name) {
      if ((section, name) in since) return version >= since[section, name]
      return version > NEWEST_KNOWN && (name in settings)
    }

    function is_choice(key, text) {
      if (key == "pool_mode") return text ~ /^(session|transaction|statement)$/
      if (key == "auth_type") return text ~ /^(any|trust|plain|md5|cert|hba|pam|ldap|scram-sha-256)$/
      if (key ~ /_sslmode$/) return text ~ /^(disable|allow|prefer|require|verify-ca|verify-full)$/
      return 1
    }

    function is_same(text, running) {
      if (is_number(text) && is_number(running)) return text + 0 == running + 0 || sprintf("%g", text) == running ""
      return tolower(text) == tolower(running)
    }

    function is_number(text) { return text ~ /^-?[0-9]*\.?[0-9]+(e[+-][0-9]+)?$/ }
    function trim(text) { gsub(/^[ \t]+|[ \t\r]+$/, "", text); return text }
    function fail(message) { print message; failed = 1 }

    function bad_line(where, reason) {
      if (subject == "others") fail(where ": " reason "; a reload would stop there and reset the settings after it")
    }

    function not_loaded(what) {
      if (subject == "others" && ENVIRON["CONFIGURATOR_UNDO"] == "")
        fail(what " is not what PgBouncer has now, and a reload would change it; load it with RELOAD, or take it back")
    }
parameters:
  pool_mode:
    type: enum
    values: [session, transaction, statement]
    description: How long a client keeps a server connection
    edit: {path: /etc/pgbouncer/pgbouncer.ini, format: pgbouncer, key: pgbouncer.pool_mode}
    effective: &effective show_setting
  default_pool_size:
    type: integer
    min: 1
    max: 100000
    description: The most server connections for each pair of user and database
    edit: {path: /etc/pgbouncer/pgbouncer.ini, format: pgbouncer, key: pgbouncer.default_pool_size}
    effective: *effective
  min_pool_size:
    type: integer
    min: 0
    max: 100000
    description: The server connections that each pool keeps open
    edit: {path: /etc/pgbouncer/pgbouncer.ini, format: pgbouncer, key: pgbouncer.min_pool_size}
    effective: *effective
  reserve_pool_size:
    type: integer
    min: 0
    max: 100000
    description: The further connections that a pool may open when clients have waited
    edit: {path: /etc/pgbouncer/pgbouncer.ini, format: pgbouncer, key: pgbouncer.reserve_pool_size}
    effective: *effective
  max_client_conn:
    type: integer
    min: 1
    max: 1000000
    description: The most clients at once
    edit: {path: /etc/pgbouncer/pgbouncer.ini, format: pgbouncer, key: pgbouncer.max_client_conn}
    effective: *effective
  max_db_connections:
    type: integer
    min: 0
    max: 100000
    description: The most server connections for each database; 0 for no limit
    edit: {path: /etc/pgbouncer/pgbouncer.ini, format: pgbouncer, key: pgbouncer.max_db_connections}
    effective: *effective
settings:
  list: list_settings
  each:
    pattern: '[ -~]*'
    edit: {path: /etc/pgbouncer/pgbouncer.ini, format: pgbouncer, key: 'pgbouncer.{{ key }}'}
    effective: *effective
  withhold:
    it can weaken authentication or encryption: ['auth_*', '*_users', '*tls*', 'scram_*']
    it can leave one client's session to the next: ['server_reset_*']
    it could lock out the undo: ['tcp_*', max_packet_size, 'max_*_client_connections']
# A PgBouncer that has yet to start reads the whole file anyway.
check: test -z "$CONFIGURATOR_PID${CONFIGURATOR_UNTARGETED:-}" || compare_with_file others
reload: {signal: HUP}
# PgBouncer tells only its log of a line that it refuses: even RELOAD succeeds.
verify: compare_with_file ours
