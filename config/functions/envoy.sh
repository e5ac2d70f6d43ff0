# shellcheck shell=sh
# Reads and sets the levels of Envoy's loggers. It needs app.sh and passwords.sh, for `remember`.
#
# A logger has the first of these: its override, the override of `*`, which stands for all, and its own level. Envoy
# knows only the result, so the rest is remembered in lines of `override NAME LEVEL` and `own NAME LEVEL`.

PORT_REMEDY="If its admin interface has another port, set \`with: {port: PORT}\`"

admin_port() {
  if [ -n "${WITH_PORT:-}" ]; then
    echo "$WITH_PORT"
  elif app_arguments | grep -q 'etc/istio/proxy/' || { is_untargeted && [ -n "${ISTIO_META_CLUSTER_ID:-}" ]; }; then
    echo 15000
  else
    echo 9901
  fi
}

# post_logging QUERY [OPTION...]: prints Envoy's answer. The options are those of `configurator request`.
post_logging() (
  address=127.0.0.1:$(admin_port)
  url=http://$address/logging$1
  shift
  answer=$("$CONFIGURATOR_PROGRAM" request "$url" --method POST "$@" 2>&1) ||
    case $? in
      75) fail "failed to connect to Envoy at $address. $PORT_REMEDY" ;;
      # Envoy's usage and all its loggers follow the first line.
      *) fail "Envoy at $address: $(printf '%s\n' "${answer#error: }" | sed 1q)" ;;
    esac
  printf '%s\n' "$answer"
)

# Prints a line `now NAME LEVEL` for each logger.
list_levels() (
  # Some versions answer a request that changes nothing with 404, and list the loggers all the same.
  answer=$(post_logging '' --status 200,404) || exit
  printf '%s\n' "$answer" | sed -n 's/^  \([A-Za-z0-9_]*\): \([a-z]*\)$/now \1 \2/p' | grep '.' ||
    fail "port $(admin_port) lists no loggers, as when Envoy has --enable-fine-grain-logging. $PORT_REMEDY"
)

# A new Envoy has its own levels again. With its start time, a PID names one process and no other.
this_process() {
  if is_untargeted; then
    echo "listener $(listener_of "$(admin_port)")"
    return
  fi
  echo "process ${CONFIGURATOR_PID:-} $(sed 's/.*) //' "/proc/${CONFIGURATOR_PID:-0}/stat" 2>/dev/null | cut -d ' ' -f 20)"
}

recall_levels() (
  levels=$(recall levels)
  if printf '%s\n' "$levels" | grep -Fqx "$(this_process)"; then
    printf '%s\n' "$levels" | sed 1d
  fi
)

remember_levels() (
  levels=$(this_process && printf '%s\n' "$1")
  remember levels "$levels"
  [ "$(recall levels)" = "$levels" ] || fail 'cannot keep the levels to go back to; the sidecar needs a tmpfs at /dev/shm'
)

# get_level NAME: prints the logger's level. For `*`, the one of all loggers that have no override, or else `mixed`.
get_level() (
  now=$(list_levels) || exit
  if [ "$1" != '*' ]; then
    printf '%s\n' "$now" | sed -n "s/^now $1 //p" | grep '.' || fail "Envoy has no logger $1"
    return
  fi
  printf '%s\n' "$(recall_levels)" "$now" | awk '
    $1 == "override" { override[$2] = $3 }
    $1 == "now" && !($2 in override) { level = (level == "" || level == $3) ? $3 : "mixed" }
    END { print level }'
)

# get_override NAME: prints nothing if there is none. It fails for a name that is no logger's, such as `level`, which
# Envoy would take for all loggers.
get_override() {
  get_level "$1" >/dev/null || return
  recall_levels | awk -v name="$1" '$1 == "override" && $2 == name { print $3 }'
}

# set_override NAME LEVEL
set_override() (
  levels=$(with_own_levels) || exit
  if [ -n "${CONFIGURATOR_UNDO:-}" ]; then
    # The journal has the level to go back to.
    remember_levels "$(with_line "$(with_line "$levels" own "$1" "$2")" override "$1" "$2")" && unset_override "$1"
    return
  fi
  levels=$(with_line "$levels" override "$1" "$2")
  remember_levels "$levels" && send_levels "$levels" "$1"
)

# unset_override NAME
unset_override() (
  before=$(recall_levels)
  levels=$(with_line "$before" override "$1")
  [ "$levels" != "$before" ] || return 0
  send_levels "$levels" "$1" && remember_levels "$levels"
)

# Prints what is remembered. A logger that no override covers has its own level now, whoever gave it that.
with_own_levels() (
  now=$(list_levels) || exit
  printf '%s\n' "$(recall_levels)" "$now" | awk '
    $1 == "override" { override[$2] = $3; print }
    $1 == "own" { own[$2] = $3 }
    $1 == "now" { print "own", $2, (($2 in own) && (($2 in override) || ("*" in override))) ? own[$2] : $3 }'
)

# with_line LEVELS KIND NAME [LEVEL]: prints the levels with that line replaced, or without it.
with_line() {
  printf '%s\n' "$1" | awk -v kind="$2" -v name="$3" '$1 != kind || $2 != name'
  [ -z "${4:-}" ] || printf '%s\n' "$2 $3 $4"
}

# send_levels LEVELS NAME: gives that logger, or for `*` each that has no override, the level that it should have.
send_levels() (
  pairs=$(printf '%s\n' "$1" | awk -v name="$2" '
    $1 == "override" { override[$2] = $3 }
    $1 == "own" { own[$2] = $3 }
    END {
      for (logger in own) {
        if (logger in override) level = override[logger]
        else if ("*" in override) level = override["*"]
        else level = own[logger]
        if (logger == name || (name == "*" && !(logger in override))) printf "%s:%s,", logger, level
      }
    }')
  pairs=${pairs%,}
  if [ "$2" = '*' ] && post_logging "?paths=$pairs" >/dev/null 2>&1; then
    return
  fi
  # Not every version knows `paths`.
  IFS=,
  for pair in $pairs; do
    post_logging "?${pair%:*}=${pair#*:}" >/dev/null || exit
  done
)
