# shellcheck shell=sh
# Has Prometheus load the rule files, and proves that it has. Needs prometheus-config.sh.

RELOAD_SECONDS=25
# A `reload` that exits with this is sent again.
NOT_REACHED=75

# promtool lists each good file on stdout, which would crowd out what it says of a bad one.
check_rules() {
  ! has_rules || promtool check rules "$RULES"/* >/dev/null
}

has_rules() {
  set -- "$RULES"/*
  [ -e "$1" ]
}

load_rules() {
  find_prometheus
  # Only rules that Prometheus starts with get back the state of their pending alerts.
  [ -n "$CONFIGURATOR_PID" ] || update_config
  is_ready || exit $NOT_REACHED
  update_config
  if has_rules || has_loaded_folder; then
    reload_prometheus
  fi
}

update_config() {
  if has_rules; then
    is_folder_named || add_entry "$config"
  elif [ -n "$config" ] && has_our_entry "$config"; then
    remove_entry "$config"
  fi
}

# It also runs at each drift check. An update of the config drops our entry as a matter of course, so that is no drift.
verify_rules() {
  has_rules || return 0
  find_prometheus
  is_ready 2>/dev/null || return 0
  if ! is_folder_named; then
    add_entry "$config"
    has_loaded_folder || reload_prometheus
  fi
  has_loaded_folder || fail "Prometheus does not read the rules; add $RULES/* to its \`rule_files\`," \
    "or set shareProcessNamespace so that the sidecar finds its config"
  set -- "$RULES"/*
  [ -e "$(app_path "$1")" ] || fail "Prometheus does not see $RULES; mount one emptyDir there in both containers"
}

# Sets `url` and `config` by the command line. Without a process, those are the defaults.
find_prometheus() {
  address=$(app_option --web.listen-address | head -n 1 | grep .) || address=:9090
  # A process on another port than the given one is another Prometheus.
  if [ "${WITH_PORT:-${address##*:}}" != "${address##*:}" ]; then
    CONFIGURATOR_PID='' address=:$WITH_PORT
  fi
  case ${address%:*} in
    '' | 0.0.0.0 | '[::]') address=127.0.0.1:${address##*:} ;;
  esac
  url=$(url_scheme)://$address$(route_prefix)
  config=$(config_file)
  if has_rules && is_agent; then
    fail "Prometheus runs as an agent, which evaluates no rules"
  fi
}

url_scheme() {
  web_config=$(app_option --web.config.file)
  if [ -n "$web_config" ] && grep -qE '^[^#]*(cert_file|cert)"?:' "$(readable_path "$web_config")"; then
    echo https
  else
    echo http
  fi
}

route_prefix() {
  { app_option --web.route-prefix && app_option --web.external-url | sed 's|^[a-z]*://[^/]*||; s|[?#].*||'; } |
    distinct | head -n 1 | sed 's|^/*|/|; s|/*$||'
}

is_agent() {
  app_arguments | grep -qx -e --agent || app_option --enable-feature | tr , '\n' | grep -qx agent
}

# request PATH [FLAG...]: it sends no secret, and a certificate would not name the loopback address.
request() (
  path=$1
  shift
  "$CONFIGURATOR_PROGRAM" request --insecure "$@" -- "$url$path"
)

# Prometheus answers 503 while it replays its log, which can take minutes.
is_ready() {
  answer=$(request /-/ready 2>&1) && return
  [ $? = $NOT_REACHED ] || echo "$answer" | grep -q 'answered 503' || fail "cannot ask Prometheus: $answer"
  echo "Prometheus is not ready: $answer" >&2
  return 1
}

# Whether there is nothing to add to the config. The owner's entry may be a relative path, which only the API resolves.
is_folder_named() {
  [ -z "$config" ] || names_folder "$config" || loaded_entries 2>/dev/null | grep -qvF '?*'
}

has_loaded_folder() {
  [ -n "$(loaded_entries)" ]
}

# Prints the patterns for our folder in the config that Prometheus has loaded.
loaded_entries() {
  request /api/v1/status/config | grep -o "${RULES%/}//*?\{0,1\}\*" || true
}

# The endpoint answers only when the reload is over, and with the cause if it has failed.
reload_prometheus() {
  if [ -z "$CONFIGURATOR_PID" ] || app_arguments | grep -qx -e --web.enable-lifecycle; then
    request /-/reload --method POST
  else
    reload_by_signal
  fi
}

reload_by_signal() {
  before=$(last_reload) || exit
  kill -HUP "$CONFIGURATOR_PID" || fail "start Prometheus with --web.enable-lifecycle, or run the sidecar as its user"
  deadline=$(($(date +%s) + RELOAD_SECONDS))
  while now=$(last_reload) && [ "$now" = "$before" ] && [ "$(date +%s)" -lt $deadline ]; do
    sleep 0.1
  done
  if [ "$now" = "$before" ] || [ "${now%% *}" != 1 ]; then
    fail "Prometheus has not reloaded, and its log says why." "$(promtool check config "$(readable_path "$config")" 2>&1 | grep FAILED)"
  fi
}

# Prints 1 or 0 for whether the last reload worked, and the time of the last one that did.
last_reload() {
  request /metrics | awk '
    $1 == "prometheus_config_last_reload_successful" { worked = $2 }
    $1 == "prometheus_config_last_reload_success_timestamp_seconds" { time = $2 }
    END { print worked, time; exit time == "" }'
}
