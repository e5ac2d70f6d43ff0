# shellcheck shell=sh
# The commands of the nginx recipe. Needs app.sh, blocks.sh, nginx-scan.sh and nginx-plan.sh.

STATE=$SHARED_DIR/nginx

# Fails if the parameter's new value would not be in effect everywhere.
require_possible() {
  [ "${CONFIGURATOR_VALUE:-}" != 0 ] || return 0
  make_plan
  refusal=$(planned "refuse$TAB$CONFIGURATOR_PARAMETER")
  [ -z "$refusal" ] || fail "$refusal$(why_hidden)"
}

# Tests the files that the owner includes, and gives an nginx that has yet to start the lines for its `http` block.
# The sidecar's image may be older than nginx's, and lacks what its entrypoint made. So only an error in our files counts.
check_included_files() {
  [ -d "$STATE" ] || mkdir -p "$STATE"
  locate_nginx
  # `nginx -t` reads the sidecar's own files.
  ROOT=
  CONFIG=$(scan_config 2>/dev/null) || return 0
  case $CONFIG in
    *"ours$TAB"*) ;;
    *) return 0 ;;
  esac
  if [ -z "${CONFIGURATOR_PID:-}" ]; then
    plan_for_wanted_values
    write_included_lines
  fi
  errors=$(nginx -t -q -p "$PREFIX" -c "$MAIN_FILE" 2>&1) || case $errors in
    *"$SHARED_DIR/"* | *'"configurator"'*) fail "$errors" ;;
  esac
}

# Makes nginx's files hold the blocks for the wanted values, and no others.
write_blocks() {
  [ -d "$STATE" ] || mkdir -p "$STATE"
  # A master that is starting may have read the files already.
  await find_oldest_worker || fail 'nginx has started no workers'
  knows_what_is_loaded || record_loaded ''
  if has_wanted_values; then
    make_plan
  else
    # An undo goes on with a config that cannot be read.
    locate_nginx
    CONFIG=$(scan_config 2>/dev/null) || true
    PLAN=
  fi
  write_planned_files
  planned_values >"$STATE/written"
  rm -f "$STATE/put-back"
}

write_planned_files() {
  # The list is written first, so that it names each file with a block if the sidecar is killed.
  edited=$(planned edit | cut -f 1 | distinct)
  printf '%s\n' "$edited" >>"$STATE/edited"
  files_with_blocks | while IFS= read -r path; do
    printf '%s\n' "$edited" | grep -qxF "$path" || restore_file "$path"
  done
  printf '%s\n' "$edited" | while IFS= read -r path; do
    [ -z "$path" ] || edit_file "$path"
  done
  printf '%s\n' "$edited" >"$STATE/edited"
  for old in "$STATE"/*.conf; do
    [ ! -e "$old" ] || [ "$old" = "$STATE/$revision.conf" ] || rm "$old"
  done
  write_included_lines
}

# Keeps the next change from taking these workers for its own. If none come, `verify` says so.
await_new_workers() {
  await has_new_workers || return 0
  # An update of a ConfigMap may have come in between.
  edited_files_have_blocks || return 0
  record_loaded "$(cat "$STATE/written")"
}

edited_files_have_blocks() {
  [ -e "$STATE/edited" ] || return 0
  locate_root
  while IFS= read -r path; do
    [ -z "$path" ] || has_blocks "$ROOT$path" || return 1
  done <"$STATE/edited"
}

# It also runs at each drift check, and so as soon as a ConfigMap's update has dropped the blocks.
require_loaded() {
  learn_what_is_loaded
  read_wanted_values
  [ "$(loaded revision)" = "$revision" ] || fail 'nginx has not loaded the new config; its error log says why'
  if has_wanted_values && ! edited_files_have_blocks; then
    (put_blocks_back) || true
  fi
}

# Lets the owner's next reload, or a restart, keep the values. When to load the new files is left to the owner.
put_blocks_back() {
  make_plan
  : >"$STATE/put-back"
  write_planned_files
}

# Prints what the running workers have for the parameter.
loaded_value() {
  learn_what_is_loaded
  value=$(loaded "$CONFIGURATOR_PARAMETER")
  case $CONFIGURATOR_PARAMETER=$value in
    log_level=) own_level ;;
    rate_limit=) echo 0 ;;
    maintenance=) echo false ;;
    maintenance_message=) read_wanted_values && printf '%s\n' "$maintenance_message" ;;
    *) printf '%s\n' "$value" ;;
  esac
}

own_level() {
  level=$(loaded own_level)
  if [ -z "$level" ]; then
    make_plan
    level=$(planned own_level)
    echo "own_level=$level" >>"$STATE/loaded"
  fi
  echo "$level"
}

# What is wanted

read_wanted_values() {
  log_level='' rate_limit=0 maintenance=false maintenance_message='Down for maintenance' revision=none
  # An agent has these files only while a value is set.
  [ -e "$SHARED_DIR/http.conf" ] || return 0
  while IFS= read -r line || [ -n "$line" ]; do
    case $line in
      '# log_level='*) log_level=${line#*=} ;;
      '# rate_limit='*) rate_limit=${line#*=} ;;
      '# maintenance='*) maintenance=${line#*=} ;;
      '# maintenance_message='*) maintenance_message=${line#*=} ;;
    esac
  done <"$SHARED_DIR/http.conf"
  read -r revision <"$SHARED_DIR/revision" || true
}

has_wanted_values() {
  read_wanted_values
  [ -n "$log_level" ] || [ "${rate_limit:-0}" != 0 ] || [ "$maintenance" = true ]
}

# Sets CONFIG and PLAN.
make_plan() {
  locate_nginx
  CONFIG=$(scan_config) || exit
  plan_for_wanted_values
}

plan_for_wanted_values() {
  read_wanted_values
  export log_level rate_limit maintenance maintenance_message
  PLAN=$(printf '%s\n' "$CONFIG" | plan_changes) || exit
}

# planned KIND: prints the rest of the plan's lines that start with that.
planned() {
  printf '%s\n' "$PLAN" | sed -n "s/^$1$TAB//p"
}

# Prints NAME=VALUE for what workers have that load the planned files.
planned_values() {
  for pair in "revision=$revision" "log_level=$log_level" "rate_limit=$rate_limit" "maintenance=$maintenance" \
    "maintenance_message=$maintenance_message"; do
    case $PLAN in
      *"refuse$TAB${pair%%=*}$TAB"*) ;;
      *) printf '%s\n' "$pair" ;;
    esac
  done
}

# The files

files_with_blocks() {
  {
    printf '%s\n' "$CONFIG" | sed -n "s/^file$TAB\(.*\)${TAB}editable$TAB.*/\1/p"
    cat "$STATE/edited" 2>/dev/null || true
  } | distinct | while IFS= read -r path; do
    if has_blocks "$ROOT$path"; then printf '%s\n' "$path"; fi
  done
}

edit_file() {
  if [ ! -e "$ROOT$1" ]; then
    folder=$(editable_path "${1%/*}") || fail "cannot add $1"
    : >>"$folder/$ADDED_FILE"
  fi
  target=$(editable_path "$1") || fail "cannot write $1"
  # The dot keeps the file's last line breaks.
  text=$(with_planned_blocks "$1" && echo .) || exit
  printf '%s' "${text%.}" | overwrite "$target"
}

restore_file() {
  target=$(editable_path "$1") || fail "cannot take the block out of $1"
  case $1 in
    */"$ADDED_FILE") rm "$target" ;;
    *) remove_blocks "$target" ;;
  esac
}

with_planned_blocks() (
  edits=$(planned edit | sort -t "$TAB" -k 2,2n -k 3,3n | uniq)
  text=$(without_blocks "$ROOT$1" && echo .) || exit
  printf '%s\n' "${text%.}" | FILE=$1 EDITS=$edits LC_ALL=C awk -v begin="$BLOCK_BEGIN" -v end="$BLOCK_END" '
    BEGIN { count = split(ENVIRON["EDITS"], edits, "\n"); next_edit = 1 }
    NR > 1 { printf "\n" }
    {
      column = 1
      for (; next_edit <= count; next_edit++) {
        split(edits[next_edit], edit, "\t")
        if (edit[1] != ENVIRON["FILE"]) continue
        if (edit[2] + 0 > NR) break
        printf "%s\n%s\n %s\n%s%s\n", substr($0, column, edit[3] - column), begin, edit[5], end, substr($0, edit[3], edit[4])
        column = edit[3] + edit[4]
      }
      printf "%s", substr($0, column)
    }'
)

# http.conf includes the file by its revision, so a rollback never finds the lines of another change.
write_included_lines() {
  planned included >"$STATE/included.new"
  mv "$STATE/included.new" "$STATE/$revision.conf"
}

files_are_as_planned() {
  [ "$(planned included)" = "$(cat "$STATE/$revision.conf" 2>/dev/null)" ] || return
  { planned edit | cut -f 1 && files_with_blocks; } | distinct | while IFS= read -r path; do
    [ -e "$ROOT$path" ] && [ "$(with_planned_blocks "$path")" = "$(cat "$ROOT$path")" ] || exit
  done
}

# What is loaded
#
# nginx starts new workers only when it has loaded its config. So workers that the sidecar has not seen before have what
# the files hold, and they keep that whatever happens to the files. This needs no port, which could be taken.

learn_what_is_loaded() {
  find_oldest_worker || fail 'nginx has no workers yet'
  if ! knows_what_is_loaded; then
    values=$(values_in_files) || exit
    record_loaded "$values"
  fi
}

# Prints nothing unless the files hold all that is wanted.
values_in_files() {
  # nginx may have read the files just before their blocks were put back.
  [ ! -e "$STATE/put-back" ] || return 0
  if has_wanted_values; then
    make_plan
    files_are_as_planned || return 0
  else
    locate_root
    CONFIG='' PLAN=''
    [ -z "$(files_with_blocks)" ] || return 0
  fi
  planned_values
}

# record_loaded VALUES: notes what WORKER has.
record_loaded() {
  [ -d "$STATE" ] || mkdir -p "$STATE"
  printf 'worker=%s\n%s\n' "$WORKER" "$1" >"$STATE/loaded.$$"
  mv "$STATE/loaded.$$" "$STATE/loaded"
}

# loaded NAME
loaded() {
  [ -e "$STATE/loaded" ] || return 0
  while IFS= read -r line; do
    if [ "${line%%=*}" = "$1" ]; then
      printf '%s\n' "${line#*=}"
      return
    fi
  done <"$STATE/loaded"
}

knows_what_is_loaded() {
  [ "$(loaded worker)" = "$WORKER" ]
}

has_new_workers() {
  find_oldest_worker && ! knows_what_is_loaded
}

# Sets WORKER to the start time and the PID of the oldest worker that takes new connections.
find_oldest_worker() {
  WORKER=
  # Not every kernel lists the children.
  { read -r pids || true; } 2>/dev/null <"/proc/$CONFIGURATOR_PID/task/$CONFIGURATOR_PID/children" ||
    pids=$(cd /proc && echo [0-9]*)
  for pid in $pids; do
    { read -r _ _ _ parent _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ started _; } 2>/dev/null <"/proc/$pid/stat" || continue
    [ "$parent" = "$CONFIGURATOR_PID" ] || continue
    [ -z "$WORKER" ] || [ "$started" -lt "${WORKER% *}" ] || continue
    case $(tr '\0' ' ' 2>/dev/null <"/proc/$pid/cmdline") in
      *'shutting down'*) ;;
      *'worker process'*) WORKER="$started $pid" ;;
    esac
  done
  [ -n "$WORKER" ]
}

# await COMMAND: tries it for about three seconds.
await() {
  ! "$@" || return 0
  deadline=$(($(date +%s) + 3))
  until sleep 0.1 && "$@"; do
    [ "$(date +%s)" -le $deadline ] || return
  done
}
