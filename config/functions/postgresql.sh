# shellcheck shell=sh
# Reads and writes PostgreSQL's settings. It needs psql.sh, and the queries in the recipe's `env`.

# The setting that holds our note. PostgreSQL would write a name with a second dot, and then fail to read its own file.
NOTE=${CONFIGURATOR_PARAMETER:-}
while [ "${NOTE#*.}" != "$NOTE" ]; do
  NOTE=${NOTE%%.*}__${NOTE#*.}
done
NOTE=configurator.$NOTE

sql() {
  with_login send_sql "$1"
}

# psql quotes each of these where a statement has :"name" or :'value'.
send_sql() {
  printf '%s\n' "$1" | psql -XqAtw -v ON_ERROR_STOP=1 -v VERBOSITY=terse -v exempt="$EXEMPT" \
    -v name="$CONFIGURATOR_PARAMETER" -v value="$CONFIGURATOR_VALUE" -v original="$CONFIGURATOR_ORIGINAL" \
    -v note="$NOTE" -v is_undo="${CONFIGURATOR_UNDO:-false}"
}

# Prints a statement that fails with the first row of this query, if there is one.
refuse() {
  printf '%s\n' "SELECT format('DO %L', format('BEGIN RAISE USING MESSAGE = %L; END', reason))
    FROM ($1) AS found (reason) \gexec"
}

# Sets :stored and :stored_note to what postgresql.auto.conf has. Under some planner costs, compiling our queries would
# take seconds. ALTER SYSTEM cuts a long name as the type `name` does.
read_files="SET jit_expressions = off;
  $(refuse "$FILE_ERRORS")
  WITH stored AS (
    SELECT lower(name) AS name, setting FROM pg_file_settings WHERE sourcefile LIKE '%/postgresql.auto.conf'
    ORDER BY seqno DESC
  )
  SELECT EXISTS (SELECT FROM stored WHERE name = lower(:'name')) AS is_stored,
    coalesce((SELECT setting FROM stored WHERE name = lower(:'name') LIMIT 1), '') AS stored,
    coalesce((SELECT setting FROM stored WHERE name = lower(:'note'::name) LIMIT 1), '') AS stored_note \gset"

# A value that has our note beside it is not the original. An undo asks whether that value is gone.
get_setting() {
  sql "$read_files
    SELECT CASE WHEN starts_with(:'stored_note', ours) AND NOT :is_undo
      THEN substr(:'stored_note', length(ours) + 1) ELSE :'stored' END
    FROM concat(:'stored', ', originally ') AS ours"
}

# Our overrides hide the values of those settings, so they are only for a second try.
list_settings() {
  error=$(PGOPTIONS='' sql "$SETTINGS" 2>&1 >&3) && return
  case $error in
    *'cannot log in'*) fail "$error" ;;
    *) sql "$SETTINGS" ;;
  esac
} 3>&1

show_setting() {
  shown=$(with_login send_show) || exit
  case $shown in
    [0-9-]* | "$CONFIGURATOR_VALUE") printf '%s\n' "$shown" ;;
    *) sql "$AS_STORED" ;;
  esac
}

# Without our own override of the setting. A timeout may then cancel even this statement.
send_show() {
  case " $PGOPTIONS" in
    *" -c $CONFIGURATOR_PARAMETER="*)
      PGOPTIONS=$(printf ' %s\n' "$PGOPTIONS" | sed -E "s/ -c $CONFIGURATOR_PARAMETER=([^ \\]|\\\\.)*//") ;;
  esac
  case $CONFIGURATOR_PARAMETER in
    # For these, SHOW tells of our own connection.
    tcp_*) query="SELECT concat(reset_val, unit) FROM pg_settings WHERE name = :'name'" ;;
    *) query='SHOW :"name"' ;;
  esac
  send_sql "$query" && return
  status=$?
  [ $status != "$NO_CONNECTION" ] || return $status
  send_sql "$query"
}

set_setting() {
  case $CONFIGURATOR_PARAMETER in
    # PostgreSQL would take one text with commas for one item of these lists.
    search_path | temp_tablespaces | oauth_validator_libraries | *_preload_libraries)
      statement="SELECT format('ALTER SYSTEM SET %I = %s', :'name', string_agg(quote_literal(btrim(item, ' \"')), ', '))
        FROM regexp_split_to_table(:'value', ',') AS item \gexec" ;;
    *) statement="ALTER SYSTEM SET :\"name\" = :'value';" ;;
  esac
  write_if "NOT :'is_stored'::boolean OR :'stored' <> :'value'" "$statement"
}

reset_setting() {
  CONFIGURATOR_UNDO=true
  write_if ":'is_stored'::boolean" 'ALTER SYSTEM RESET :"name";'
}

# Writes only what differs, so that a change which was refused needs no ALTER SYSTEM to be rolled back.
write_if() {
  script="$read_files
    SELECT CASE WHEN :is_undo OR :'value' = :'original' THEN '' ELSE :'value' || ', originally ' || :'original' END
      AS new_note, $1 AS differs \gset
    SELECT :'new_note' <> :'stored_note' AS note_differs, :'new_note' = '' AS has_no_note,
      NOT :is_undo AND (:'differs' OR :'stored_note' = '') AS is_new \gset
    \if :is_new
      $(refuse "$OBSTACLES")
      $(refuse "$PENDING_EDITS")
    \endif
    \if :differs
      $2
    \endif
    \if :note_differs
      SET :\"note\" = '';
      \if :has_no_note
        ALTER SYSTEM RESET :\"note\";
      \else
        ALTER SYSTEM SET :\"note\" = :'new_note';
      \endif
    \endif"
  # Our overrides hide a pending edit of those settings, so they are only for a second try.
  error=$(PGOPTIONS='' sql "$script" 2>&1) && return
  case $error in
    *'shutting down'* | *'onnection refused'* | *'terminating connection'* | *'closed the connection'*) undo_in_file ;;
  esac
  case $error in
    *'not ours'* | *'cannot log in'*) fail "$error" ;;
    *) sql "$script" ;;
  esac
}

# When the pod ends, the server stops as soon as its agent does, and the next pod has none. So the agent takes its value
# out of the file. If the server comes back, the undo is tried again as usual.
undo_in_file() (
  is_untargeted && [ -n "${CONFIGURATOR_UNDO:-}" ] || exit 0
  file=$(file_in_data postgresql.auto.conf) || exit 0
  stored=$(sed -n "s/^$CONFIGURATOR_PARAMETER = '\(.*\)'\$/\1/p" "$file")
  # Without our note of it, the value is someone else's.
  grep -qF "$NOTE = '$stored, originally " "$file" || exit 0
  if cp -p "$file" "$file.undo" && lines_after_undo "$file" >"$file.undo" && sync "$file.undo"; then
    mv "$file.undo" "$file" || true
  fi
  rm -f "$file.undo"
)

lines_after_undo() {
  sed -e "/^$CONFIGURATOR_PARAMETER = /d" -e "/^$NOTE = /d" "$1" || return
  [ -z "$CONFIGURATOR_ORIGINAL" ] ||
    printf "%s = '%s'\n" "$CONFIGURATOR_PARAMETER" "$(printf '%s' "$CONFIGURATOR_ORIGINAL" | sed "s/['\\\\]/&&/g")"
}

# file_in_data NAME: prints where an agent with no target has that file of the server's.
file_in_data() {
  for data in "$(app_option -D)" "$(app_variable PGDATA)"; do
    if [ -n "$data" ] && [ -f "$(app_path "$data/$1")" ]; then
      app_path "$data/$1"
      return
    fi
  done
  return 1
}

# The rest is what psql.sh asks for.
# shellcheck disable=SC2034
PROGRAM=PostgreSQL
# shellcheck disable=SC2034
LOGIN_ADVICE="give user, and password_env or password_file, under \`with\`; it also takes host, port and tls"
given_user=${PGUSER:-}
given_address=${PGHOST:-}${PGPORT:-}
overrides=${PGOPTIONS:-}

# Bitnami's images run their init scripts on a server that looks like the real one. Our timeouts must not cancel those.
check_app() (
  executable=$(app_arguments | head -n 1)
  scripts=${executable%/postgresql/bin/postgres}/scripts
  case $executable in
    */bitnami/postgresql/bin/postgres) ;;
    *) exit 0 ;;
  esac
  case $(cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' ' ') in
    *"$scripts/postgresql/setup.sh "* | *"$scripts/postgresql-repmgr/setup.sh "*)
      fail "the database system is starting up: the image's setup.sh still runs" ;;
  esac
)

# Where the server hides its open files, its port would look like that of any other program of the same user.
own_port() {
  if is_untargeted; then
    port_by_setup
    return
  fi
  for data in . "$(app_option -D)" "$(app_variable PGDATA)"; do
    pid_file=$(app_path "$data/postmaster.pid")
    if [ "$(sed -n 1p "$pid_file" 2>/dev/null)" = "${CONFIGURATOR_PID:-0}" ]; then
      sed -n 4p "$pid_file"
      return
    fi
  done
}

port_by_setup() {
  {
    ! pid_file=$(file_in_data postmaster.pid) || sed -n 4p "$pid_file"
    app_option -p
    app_option --port
    app_option -c | sed -n 's/^port=//p'
    app_variable POSTGRESQL_PORT_NUMBER || likely_port 5432
  } | grep -m 1 -x '[0-9][0-9]*' || true
}

# The image's user is the superuser on the official image. On Bitnami's it is not, but `postgres` and repmgr's user are.
login_users() {
  image_users
  echo postgres
  password_in REPMGR_USERNAME
}

image_users() {
  password_in POSTGRES_USER POSTGRES_USERNAME POSTGRESQL_USER POSTGRESQL_USERNAME
}

login_databases() {
  echo postgres
  password_in POSTGRES_DB POSTGRES_DATABASE POSTGRESQL_DATABASE
  image_users
  echo template1
}

# shellcheck disable=SC2154
login_passwords() {
  if [ "$user" = postgres ]; then
    password_in POSTGRES_POSTGRES_PASSWORD POSTGRESQL_POSTGRES_PASSWORD POSTGRESQL_ADMIN_PASSWORD
  elif [ "$user" = "$(app_variable REPMGR_USERNAME)" ]; then
    password_in REPMGR_PASSWORD
  fi
  password_in POSTGRES_PASSWORD POSTGRESQL_PASSWORD PGPASSWORD
}

# What the config gives is not questioned: its user may have been granted ALTER SYSTEM, and its port may be one of several.
check_login() {
  facts=$(PGOPTIONS="-c statement_timeout=0 $overrides" psql -XAtw -F ' ' -c "SELECT current_setting('is_superuser'),
    (SELECT min(pid) FROM pg_stat_activity WHERE backend_type = 'checkpointer'), current_setting('port')") || return
  is_superuser=${facts%% *} server_port=${facts##* } checkpointer=${facts#* }
  checkpointer=${checkpointer% *}
  if [ "$is_superuser" != on ]; then
    [ -n "$given_user" ] || fail 'it is not a superuser'
  elif is_untargeted; then
    # A pooler in the pod may lead anywhere.
    [ -n "$given_address" ] || [ "$server_port" = "$PGPORT" ] || fail "$PGHOST:$PGPORT leads to another server"
  elif [ -z "$given_address" ] && ! grep -qs "^PPid:[[:space:]]*${CONFIGURATOR_PID:-}\$" "/proc/$checkpointer/status"; then
    fail "another server than process ${CONFIGURATOR_PID:-} answers at $PGHOST:$PGPORT"
  fi
}
