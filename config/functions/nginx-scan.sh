# shellcheck shell=sh
# Finds nginx's config, and lists what matters in it. Needs app.sh and blocks.sh.

TAB=$(printf '\t')
# What the sidecar calls a file that it adds to a folder which nginx includes.
ADDED_FILE=configurator-added.conf

# Sets ROOT, PROGRAM, PREFIX and MAIN_FILE. While it cannot see nginx's files, the sidecar looks at its own.
locate_nginx() {
  locate_root
  TITLE=$(app_arguments | tr '\n' ' ')
  if [ -n "$ROOT" ]; then
    PROGRAM=/proc/$CONFIGURATOR_PID/exe
  else
    PROGRAM=$(printf '%s\n' "$TITLE" | awk '{ print $4 }')
    PROGRAM=$(command -v "${PROGRAM:-nginx}") || PROGRAM=/dev/null
  fi
  # What `nginx -V` would print. The program may not run with the sidecar's libraries.
  BUILD=$(LC_ALL=C grep -ao 'configure arguments:[ -~]*' "$PROGRAM") || true

  PREFIX=$(nginx_option p prefix /usr/local/nginx)
  case $PREFIX in
    /*) ;;
    *) PREFIX=$(readlink "/proc/$CONFIGURATOR_PID/cwd")/$PREFIX ;;
  esac
  MAIN_FILE=${WITH_CONFIG:-$(nginx_option c conf-path conf/nginx.conf)}
  case $MAIN_FILE in
    /*) ;;
    *) MAIN_FILE=${PREFIX%/}/$MAIN_FILE ;;
  esac
}

locate_root() {
  ROOT=
  ! app_is_visible || ROOT=/proc/$CONFIGURATOR_PID/root
}

# nginx_option LETTER BUILD_OPTION DEFAULT: prints what the command line says, or else the build.
nginx_option() {
  case $TITLE in
    *" -$1 "*) option=${TITLE##*" -$1 "} ;;
    *" -$1"*) option=${TITLE##*" -$1"} ;;
    *) case $BUILD in
      *" --$2="*) option=${BUILD##*" --$2="} ;;
      *) option=$3 ;;
    esac ;;
  esac
  printf '%s\n' "${option%% *}"
}

# Prints the config as its owner wrote it, with the included files in their places. Each line is one of those of
# `directives`, or one of these. Its fields are separated by tabs.
#
#   file PATH editable|fixed NAME   What follows is in this file, up to its `end`. NAME is its path through any links
#   ours http.conf|server.conf      An include of one of the sidecar's files
#   addable PATH                    A file that nginx would include here, and that the sidecar can make
#   default_log PATH                The log of a config that names none
#   no_debug_log                    nginx is built without it
scan_config() {
  printf 'default_log\t%s\n' "$(nginx_option e error-log-path logs/error.log)"
  case $BUILD in
    '' | *--with-debug*) ;;
    *) echo no_debug_log ;;
  esac
  case $TITLE in
    *error_log\ *\;*) printf 'error_log %s\n' "${TITLE#*error_log }" | directives 'the command line' ;;
  esac
  scan_file "$MAIN_FILE" 0
}

# scan_file PATH DEPTH
scan_file() (
  [ "$2" -lt 20 ] || fail "$1 includes itself"
  path=$(path_behind_links "$ROOT" "$1") || exit
  for ours in http.conf server.conf; do
    # shellcheck disable=SC3013
    if [ "$ROOT$path" -ef "$SHARED_DIR/$ours" ]; then
      printf 'ours\t%s\n' $ours
      exit
    fi
  done
  [ -f "$ROOT$path" ] || fail "cannot read $1 of nginx's config$(why_hidden)"
  text=$(without_blocks "$ROOT$path") || exit
  found=$(printf '%s\n' "$text" | directives "$1") || exit

  if can_edit "$path"; then access=editable; else access=fixed; fi
  printf 'file\t%s\t%s\t%s\n' "$path" $access "$1"
  printf '%s\n' "$found" | while IFS= read -r line; do
    case $line in
      include"$TAB"*) scan_include "${line#*"$TAB"}" $(($2 + 1)) || exit ;;
      *) printf '%s\n' "$line" ;;
    esac
  done || exit
  echo end
)

# scan_include PATTERN DEPTH
scan_include() (
  case $1 in
    /*) pattern=$1 ;;
    *) pattern=${MAIN_FILE%/*}/$1 ;;
  esac
  case $pattern in
    *[*?[]*) ;;
    *)
      scan_file "$pattern" "$2"
      exit
      ;;
  esac
  folder=$(path_behind_links "$ROOT" "${pattern%/*}") || exit
  IFS=
  for match in "$ROOT"$folder/${pattern##*/}; do
    if [ -e "$match" ] || [ -L "$match" ]; then
      scan_file "${match#"$ROOT"}" "$2" || exit
    fi
  done
  case ${pattern##*/} in
    '*' | '*.conf') ! can_edit "$folder" || printf 'addable\t%s\n' "$folder/$ADDED_FILE" ;;
  esac
)

can_edit() {
  [ -n "$ROOT" ] && editable_path "$1" >/dev/null
}

why_hidden() {
  [ -n "$ROOT" ] || echo "; the sidecar sees nginx's files only if it has the same user, group and capabilities"
}

# directives NAME: splits the config on stdin into words as nginx does, and prints these:
#
#   open NAME LINE COLUMN LINE COLUMN         A block, where its name starts, and the place after its brace
#   close
#   include PATTERN
#   error_log LOG LEVEL LINE COLUMN LENGTH    With the place of the level, or of the semicolon if it has none
#   return|default_type|limit_req*|map_hash_* ARGUMENT
directives() {
  NAME=$1 LC_ALL=C awk '
    function unquoted(text) { return text ~ /^["\047]/ ? substr(text, 2, length(text) - 2) : text }

    function add_to_word(text) {
      if (word == "") { count++; lines[count] = NR; columns[count] = column }
      word = word text
    }

    function end_word() {
      if (word != "") words[count] = word
      word = ""
    }

    function end_directive(name) {
      name = words[1]
      if (count == 0 || ignored_depth) return
      if (name == "include") print name, unquoted(words[2])
      else if (name == "error_log" && count == 2) print name, words[2], "error", NR, column, 0
      else if (name == "error_log") print name, words[2], unquoted(words[3]), lines[3], columns[3], level_length()
      else if (name ~ /^(return|default_type|limit_req(_status|_dry_run)?|map_hash_.*)$/) print name, unquoted(words[2])
    }

    # A debug log can have several words for its level.
    function level_length(last) {
      last = count
      while (lines[last] != lines[3]) last--
      return columns[last] + length(words[last]) - columns[3]
    }

    # Other blocks, such as `map`, hold no directives that matter, but may hold their names.
    function open_block() {
      depth++
      if (words[1] ~ /_by_lua_block$/) lua_depth = depth
      if (!ignored_depth && words[1] !~ /^(http|server|location)$/) ignored_depth = depth
      if (!ignored_depth) print "open", words[1], lines[1], columns[1], NR, column + 1
    }

    function close_block() {
      if (!ignored_depth) print "close"
      if (depth == ignored_depth) ignored_depth = 0
      if (depth == lua_depth) lua_depth = 0
      if (--depth < 0) exit
    }

    # A long string or comment, such as [==[ text ]==], may have any number of lines.
    function open_long_bracket(opening) {
      column += length(opening) - 1
      gsub(/[^=]/, "", opening)
      long_bracket_end = "]" opening "]"
    }

    function read_long_bracket(at) {
      at = index(substr($0, column), long_bracket_end)
      if (!at) column = length($0)
      else { column += at + length(long_bracket_end) - 2; long_bracket_end = "" }
    }

    # Lua has its own comments, and `#` is an operator.
    function read_lua(character, rest) {
      rest = substr($0, column)
      if (match(rest, /^(--)?\[=*\[/)) open_long_bracket(substr(rest, 1, RLENGTH))
      else if (rest ~ /^--/) column = length($0)
      else if (match(rest, /^("([^"\\]|\\.)*"|\047([^\047\\]|\\.)*\047)/)) column += RLENGTH - 1
      else if (character == "{") depth++
      else if (character == "}") close_block()
    }

    function read_nginx(character) {
      if (character == "\\") { add_to_word(substr($0, column, 2)); column++ }
      else if (character == quote) { add_to_word(character); end_word(); quote = "" }
      else if (quote != "") add_to_word(character)
      else if (character ~ /[ \t\r]/) end_word()
      else if (character == ";") { end_word(); end_directive(); count = 0 }
      else if (character == "{" && word !~ /\$$/) { end_word(); open_block(); count = 0 }
      else if (word != "") add_to_word(character)
      else if (character == "}") close_block()
      else if (character == "#") column = length($0)
      else if (character ~ /["\047]/) { add_to_word(character); quote = character }
      else add_to_word(character)
    }

    BEGIN { OFS = "\t" }
    {
      for (column = 1; column <= length($0); column++) {
        if (long_bracket_end != "") read_long_bracket()
        else if (lua_depth) read_lua(substr($0, column, 1))
        else read_nginx(substr($0, column, 1))
      }
      if (quote == "") end_word()
    }
    END {
      if (depth == 0 && quote == "") exit
      print "cannot follow the braces and quotes of " ENVIRON["NAME"] > "/dev/stderr"
      exit 1
    }'
}
