# shellcheck shell=sh
# Lists the global variables of MySQL and MariaDB for `offer`. It needs mysql-login.sh.
#
# MariaDB tells all about a variable. MySQL 9 tells neither an enumeration's choices nor what is read-only, and MySQL 8
# tells only the value.

list_variables() {
  values=$(sql 'SHOW GLOBAL VARIABLES') || exit
  version=$(printf '%s\n' "$values" | awk -F '\t' '$1 == "version" { print $2 }')
  case $version in
    *MariaDB*) facts=$(mariadb_facts) ;;
    [5-8].*) facts=$(mysql_read_only) ;;
    *) facts=$(mysql_read_only && mysql_facts) ;;
  esac || exit
  printf '%s\n' "$facts" VALUES "$values" | describe_variables
}

# Prints the name, whether it is read-only, the type, the lowest and highest value, the choices and the description.
mariadb_facts() {
  sql 'SELECT LOWER(variable_name), read_only, variable_type, numeric_min_value, numeric_max_value, enum_value_list,
    variable_comment FROM information_schema.system_variables'
}

mysql_facts() {
  sql "SELECT variable_name, NULL, data_type, min_value, max_value, NULL, documentation
    FROM performance_schema.variables_metadata"
}

# Only an error tells what is read-only. Each of these statements fails, at `version` if not before, and so sets nothing.
# They would fill a general log, so they are sent once for a version and its plugins.
mysql_read_only() (
  names=$(printf '%s\n' "$values" | cut -f 1 | grep -x '[A-Za-z0-9_.]*')
  server="$version $(printf '%s\n' "$names" | wc -l)"
  known=$(recall read-only)
  if [ "${known%%"$LINE_BREAK"*}" != "$server" ]; then
    errors=$(printf '%s\n' "$names" | sed 's/.*/SET GLOBAL & = @@GLOBAL.&, GLOBAL version = 0;/' | client --force 2>&1)
    case $errors in
      *'ERROR 1238 '*) ;;
      *) fail "$(first_line "$errors")" ;;
    esac
    known=$server$LINE_BREAK$(printf '%s\n' "$errors" | sed -n "s/^ERROR 1238 [^:]*: [^']*'\([^']*\)'.*/\1/p" | sort -u)
    remember read-only "$known"
  fi
  other_lines "$known" | awk '{ print $0 "\tYES" }'
)

describe_variables() {
  awk -F '\t' '
    BEGIN {
      add_twins("slave replica master source slave_parallel_workers slave_parallel_threads")
      add_twins("tx_isolation transaction_isolation tx_read_only transaction_read_only")
      add_twins("log_slow_query_time long_query_time log_slow_min_examined_row_limit min_examined_row_limit")
      add_twins("log_slow_query slow_query_log log_slow_query_file slow_query_log_file")
      add_twins("tmp_memory_table_size tmp_table_size max_insert_delayed_threads max_delayed_threads")
      add_twins("storage_engine default_storage_engine old_alter_table alter_algorithm")
      add_twins("expire_logs_days binlog_expire_logs_seconds binlog_space_limit max_binlog_total_size")
    }
    $0 == "VALUES" { is_value = 1; next }
    is_value { names[++count] = $1; value[$1] = $2; next }
    $2 == "YES" { read_only[$1] }
    NF > 2 { type[$1] = tolower($3); low[$1] = $4; high[$1] = $5; choices[$1] = $6; about[$1] = $7 }
    END { for (i = 1; i <= count; i++) print names[i] "\t" fields(names[i]) }

    function fields(name) {
      if (name in read_only) return "restart=true"
      if (twin(name) != "") return "alias=" twin(name)
      if (name ~ /(_pwd|_password|_secret|_token|_sst_auth)$/ && kind(name) == "string") return "refused=it holds a password"
      if (name == "sql_big_selects") return "refused=max_join_size turns it on and off"
      if (name == "tcp_nodelay") return "refused=only a session can set it"
      gsub(/\\[nt]/, " ", about[name])
      return "type=" kind(name) limits(name) suffixes(name) shown(name) "\tdescription=" about[name]
    }

    function kind(name) {
      if (type[name] == "") return kind_of_value(value[name])
      if (type[name] ~ /int/) return "integer"
      if (type[name] ~ /^(double|numeric)$/) return "real"
      if (type[name] == "boolean") return "boolean"
      # Character sets and locales are choices that MariaDB does not list.
      return type[name] == "enumeration" || (type[name] == "enum" && choices[name] != "NULL") ? "enum" : "string"
    }

    function kind_of_value(text) {
      if (text ~ /^(ON|OFF)$/) return "boolean"
      return text ~ /^-?[0-9]+$/ ? "integer" : text ~ /^-?[0-9]+\.[0-9]+$/ ? "real" : "string"
    }

    function limits(name,    range) {
      if (kind(name) == "boolean") return "\tvalues=ON,OFF"
      if (type[name] == "enum" && kind(name) == "enum") return "\tvalues=" choices[name]
      # MySQL has wrong bounds for fractions, and prints some negative ones as unsigned.
      if (type[name] !~ /int|double/ || low[name] + 0 >= high[name] + 0) return ""
      range = "\tmin=" low[name] "\tmax=" high[name]
      if (value[name] + 0 >= low[name] + 0 && value[name] + 0 <= high[name] + 0) return range
      return range "\trefused=its value is outside its own range, so the server would not take that back"
    }

    # Advice spells a size as my.cnf does. `literal` multiplies it out, since SET takes no suffix.
    function suffixes(name) {
      return kind(name) == "integer" && name ~ /_(size|packet)$/ ? "\tsuffixes=K,M,G,KB,MB,GB" : ""
    }

    # SHOW escapes text, cuts it, and prints nothing for NULL.
    function shown(name) {
      return value[name] == "" || value[name] ~ /\\/ || length(value[name]) >= 1024 ? "" : "\tvalue=" value[name]
    }

    # The main name of a variable that has two. A twin is a whole name, or a word that the server has replaced.
    function twin(name,    words, word_count, i, other) {
      if (name in twins && twins[name] in value) return twins[name]
      word_count = split(name, words, "_")
      for (i = 1; i <= word_count; i++) other = other (i > 1 ? "_" : "") (words[i] in twins ? twins[words[i]] : words[i])
      return other != name && other in value ? other : ""
    }

    function add_twins(pairs,    words, i) {
      for (i = split(pairs, words, " "); i > 0; i -= 2) twins[words[i - 1]] = words[i]
    }'
}
