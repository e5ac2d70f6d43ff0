# shellcheck shell=sh
# Keeps marked blocks of our own lines in the app's config files, and takes them out byte for byte. Needs app.sh.
#
# A block begins and ends with a line break of its own, so it can stand between any two words of a file whose comments
# start with `#`. What follows the end mark on its line is the owner's text that the block stands in for.

BLOCK_BEGIN='# BEGIN configurator'
BLOCK_END='# END configurator '

# put_block FILE top|bottom TEXT: makes TEXT the file's only block.
put_block() {
  # The dot keeps the file's last line breaks.
  block_owners_text=$(without_blocks "$1" && echo .) || return
  block_owners_text=${block_owners_text%.}
  case $2 in
    top) printf '\n%s\n%s\n%s\n%s' "$BLOCK_BEGIN" "$3" "$BLOCK_END" "$block_owners_text" ;;
    *) printf '%s\n%s\n%s\n%s\n' "$block_owners_text" "$BLOCK_BEGIN" "$3" "$BLOCK_END" ;;
  esac | overwrite "$1"
}

has_blocks() {
  grep -qsx "$BLOCK_BEGIN" "$1"
}

remove_blocks() {
  has_blocks "$1" || return 0
  block_owners_text=$(without_blocks "$1" && echo .) || return
  printf '%s' "${block_owners_text%.}" | overwrite "$1"
}

# Prints the file as its owner wrote it.
without_blocks() {
  [ -r "$1" ] || fail "cannot read $1"
  { cat "$1" && echo; } | LC_ALL=C awk -v begin="$BLOCK_BEGIN" -v end="$BLOCK_END" -v file="$1" '
    $0 == begin { inside = 1; next }
    inside && index($0, end) == 1 { printf "%s", substr($0, length(end) + 1); inside = 0; line_break = ""; next }
    !inside { printf "%s%s", line_break, $0; line_break = "\n" }
    END {
      if (inside) print file " has the line \"" begin "\" with no end mark after it" > "/dev/stderr"
      exit inside
    }'
}

# overwrite FILE: gives it the text on stdin, unless it has that. It stays the same file, since a rename would undo a
# subPath mount. It is never emptied first: a full disk or a kill leaves the old or the new text, and some blank lines.
overwrite() (
  text=$(cat && echo .) || exit
  text=${text%.}
  [ "$text." != "$(cat "$1" && echo .)" ] || exit 0
  if [ ! -w "$1" ]; then
    chmod u+w "$1" || exit
    trap 'chmod u-w "$1"' EXIT
  fi
  old_size=$(wc -c <"$1")
  new_size=$(printf '%s' "$text" | wc -c)
  blank_lines $((new_size - old_size)) >>"$1" || fail "cannot write $1"
  { printf '%s' "$text" && blank_lines $((old_size - new_size)); } |
    dd of="$1" ibs=4096 obs=$((old_size + new_size)) conv=notrunc 2>/dev/null || fail "cannot write $1"
  dd of="$1" if=/dev/null bs=1 seek=$((new_size)) 2>/dev/null || fail "cannot shorten $1"
)

blank_lines() {
  [ "$1" -le 0 ] || printf "%$1s" '' | tr ' ' '\n'
}

# editable_path PATH: prints where the sidecar can write that file or folder of the app's, and fails if nowhere. That is
# in the app's root, or else on the sidecar's own mount of it. PATH is absolute and has no links: see path_behind_links.
# Before the app has started, the sidecar's root stands in for the app's.
# A volume that outlives the pod is left alone, since other pods may read it and nobody might take the block out.
editable_path() (
  in_app=/proc/${CONFIGURATOR_PID:-self}/root$1
  # shellcheck disable=SC3013
  if is_editable "${CONFIGURATOR_PID:-self}" "$1" "$in_app"; then
    printf '%s\n' "$in_app"
  elif [ "$1" -ef "$in_app" ] && is_editable self "$1" "$1"; then
    printf '%s\n' "$1"
  else
    exit 1
  fi
)

# is_editable PID PATH WHERE_WE_REACH_IT. BusyBox's `test -w` knows nothing of read-only mounts.
is_editable() {
  # shellcheck disable=SC3067
  [ -w "$3" ] || { [ -f "$3" ] && [ -O "$3" ]; } || return
  WANTED=$2/ awk '
    { point = $5 == "/" ? "/" : $5 "/" }
    index(ENVIRON["WANTED"], point) == 1 && length(point) >= longest {
      longest = length(point)
      ends_with_pod = point == "/" || / - tmpfs / || $4 ~ /kubernetes\.io~empty-dir/
      is_editable = ends_with_pod && $6 ~ /^rw/
    }
    END { exit !is_editable }' "/proc/$1/mountinfo"
}
