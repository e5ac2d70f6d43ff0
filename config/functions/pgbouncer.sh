# shellcheck shell=sh
# Asks PgBouncer's console for its settings. It needs psql.sh, and COMPARE in the recipe's `env`.

show_setting() {
  check_edited_file
  config=$(with_login psql -XAtw -c 'SHOW CONFIG') || exit
  row=$(echo "$config" | grep "^$CONFIGURATOR_PARAMETER|") || fail 'PgBouncer has no such setting'
  echo "$row" | cut -d '|' -f 2
}

# PgBouncer tells no types. Whole numbers are what all of its numbers take, and a line that it refuses resets others.
list_settings() {
  check_edited_file
  config=$(with_login psql -XAtw -F "$(printf '\t')" -P null=NULL -c 'SHOW CONFIG') || exit
  {
    config_lines "$(config_path)" 0 | sed -n 's/^\([a-z_]*\)[[:space:]]*=.*/\1/p'
    printf '%s\n' "$config"
  } | awk -F '\t' '
    function is_number(text) { return text ~ /^[0-9][0-9.e+]*$/ }
    NF == 1 { in_file[$1]; next }
    $NF == "no" { print $1 "\trestart=true"; next }
    $3 == "NULL" && !($1 in in_file) {
      print $1 "\trefused=PgBouncer would keep the value after an undo, unless pgbouncer.ini has a line to go back to"
      next
    }
    is_number($2) && (is_number($3) || $3 == "NULL" || NF == 3) { print $1 "\ttype=integer\tmin=0\tmax=2147483647\tvalue=" $2; next }
    { print $1 "\tvalue=" ($2 == "NULL" ? "" : $2) }'
}

# Takes `ours` for the keys that Generics set, or `others` for all else.
compare_with_file() {
  check_edited_file
  tables=$(with_login psql -XAw -F "$(printf '\t')" -P footer=off \
    -c 'SHOW VERSION' -c 'SHOW CONFIG' -c 'SHOW DATABASES' -c 'SHOW USERS') || exit
  printf '%s\n' "$tables" | awk -F '\t' -v subject="$1" "$COMPARE" >&2
}

# For an agent with no target, which can send no signal. It needs a login of `admin_users`.
reload_by_console() {
  with_login psql -XAtw -c RELOAD
}

# Ends the command if PgBouncer plainly does not read the file that the recipe edits.
check_edited_file() {
  running_file=$(config_path)
  case $running_file in
    '' | "$EDITED_FILE") return ;;
  esac
  reached=$(app_path "$running_file")
  # It may be the same file under another path, or include ours.
  # shellcheck disable=SC3013
  if [ ! -r "$reached" ] || [ "$reached" -ef "$EDITED_FILE" ] || grep -q '^[[:space:]]*%include' "$reached"; then
    return
  fi
  case $running_file in
    /*) ;;
    *) running_file=$(readlink "/proc/$CONFIGURATOR_PID/cwd")/$running_file ;;
  esac
  fail "PgBouncer reads $running_file, but the recipe edits $EDITED_FILE; give it \`with: {config: $running_file}\`"
}

# Prints the one argument of PgBouncer's that belongs to no option.
config_path() {
  if is_untargeted; then
    { app_arguments | grep '\.ini$' || echo "$EDITED_FILE"; } | sed -n 1p
    return
  fi
  app_arguments | awk 'NR > 1 && !/^-/ && previous !~ /^(-[a-zA-Z]*u|--user)$/ { print; exit } { previous = $0 }'
}

# config_lines PATH DEPTH: prints that file of the app's, and those that it includes.
config_lines() (
  file=$(app_path "$1")
  [ -f "$file" ] && [ "$2" -le 10 ] || exit 0
  while read -r first rest || [ -n "$first" ]; do
    if [ "$first" = %include ]; then
      config_lines "$rest" $(($2 + 1))
    else
      printf '%s\n' "$first $rest"
    fi
  done <"$file"
)

# config_value KEY
config_value() {
  config_lines "$(config_path)" 0 | sed -n "s/[[:space:]]*\$//; s/^$1[[:space:]]*=[[:space:]]*//p" | tail -n 1
}

# The rest is what psql.sh asks for.
# shellcheck disable=SC2034
PROGRAM=PgBouncer
# shellcheck disable=SC2034
LOGIN_ADVICE="name a user of auth_file in stats_users, or give user and password_env under \`with\`"

check_app() { :; }

own_port() {
  is_untargeted || return 0
  config_value listen_port | grep . || likely_port 6432
}

# shellcheck disable=SC2154
login_users() {
  listed=$(printf '%s\n' "$(config_value stats_users),$(config_value admin_users)" | tr -d ' \t' | tr ',' '\n' | distinct)
  case $host in
    /*) echo pgbouncer ;;
  esac
  ! is_untargeted || config_value admin_users | tr -d ' \t' | tr ',' '\n'
  printf '%s\n' "${listed:-pgbouncer}"
}

login_databases() { echo pgbouncer; }

login_passwords() {
  auth_file_password
  password_in PGPASSWORD POSTGRESQL_PASSWORD DB_PASSWORD
}

# A line is `"USER" "PASSWORD"`, with each quote within them doubled. A hash is of no use to psql.
# shellcheck disable=SC2154
auth_file_password() {
  auth_file=$(app_path "$(config_value auth_file)")
  [ -f "$auth_file" ] && [ -r "$auth_file" ] || return 0
  awk -v user="\"$user\"" '$1 == user' "$auth_file" |
    sed -E 's/^[^[:space:]]*[[:space:]]+"(([^"]|"")*)".*/\1/; s/""/"/g' |
    grep -Ev '^(md5[0-9a-f]{32}$|SCRAM-SHA-256\$)' || true
}

check_login() {
  psql -XAtw -c 'SHOW VERSION' >/dev/null
}
