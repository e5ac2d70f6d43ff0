# shellcheck shell=sh
# Lists the settings of Redis or Valkey for `offer`. It needs redis-client.sh.
#
# The server tells a setting's type, its range and whether it can change only in the errors of CONFIG SET. Since Redis 7
# that sets several at once, or else none. Redis 6 refuses such a command, and there the value is all that tells.

PASSWORD_SETTINGS='^requirepass$|^(master|primary)auth$|-pass$|password|secret'

list_settings() {
  # A value may have a line break, which only this form escapes.
  values=$(redis --no-raw config get '*') || exit
  values=$(printf '%s\n' "$values" | awk -v passwords="$PASSWORD_SETTINGS" '
    { sub(/^ *[0-9]+\) "/, ""); sub(/"$/, "") }
    NR % 2 { name = $0; next }
    name ~ /^[A-Za-z0-9_.-]+$/ { print name "\t" (name ~ passwords ? "" : $0) }')
  facts=$(known_facts) || exit
  printf '%s\n' "$facts" VALUES "$values" | describe_settings
}

# The questions count among the server's errors, so they are asked once for a server and its modules.
known_facts() (
  # shellcheck disable=SC2034
  info=$(redis info server) || exit
  server="$(field redis_build_id) $(printf '%s\n' "$values" | wc -l)"
  known=$(recall facts)
  if [ "${known%%"$LINE_BREAK"*}" != "$server" ]; then
    known=$server$LINE_BREAK$(ask_for_facts) || exit
    remember facts "$known"
  fi
  printf '%s\n' "$known" | sed 1d
)

ask_for_facts() {
  # A server that ignored the second setting would take the first, so this one has the value that it has anyway.
  length=$(printf '%s\n' "$values" | awk '$1 == "slowlog-max-len" { print $2 }')
  error=$(echo "config set slowlog-max-len $length slowlog-max-len $length" | redis_each) || fail "$error"
  case $error in
    *'duplicate parameter'*) ;;
    OK | *'number of arguments'*) return 0 ;;
    *) fail "$error" ;;
  esac
  # The answer to a last question shows that the server has not gone meanwhile.
  errors=$({ printf '%s\n' "$values" | questions; echo 'config set port x port x'; } | redis_each)
  case ${errors##*"$LINE_BREAK"} in
    *"'port') - duplicate parameter") printf '%s\n' "$errors" | facts_in_errors | sort -u ;;
    *) fail "${errors##*"$LINE_BREAK"}" ;;
  esac
}

# Each of these commands fails: at a name that comes twice, or at the latest at a port that is no number.
# Only what looks like a number, a switch or a choice is tried with a value.
questions() {
  awk -F '\t' '
    $2 !~ /^[a-z0-9%-]+$/ || $1 ~ /(user|name)$/ { print "config set " $1 " x " $1 " x"; next }
    { print "config set " $1 " -9223372036854775808 port x" }
    $2 ~ /^[0-9]+$/ { print "config set " $1 " 18446744073709551615 port x" }'
}

# Prints a setting's name and a field of the list, for each error that tells one.
facts_in_errors() {
  awk -F "'" '
    !/^ERR CONFIG SET failed/ { next }
    /immutable config/ { fact("restart=true") }
    /protected config/ { fact("refused=the server protects it") }
    /must be .yes. or .no./ { fact("type=boolean\tvalues=yes,no") }
    /must be a memory (or percent )?value/ { fact("type=integer\tunit=B\tsuffixes=kb,mb,gb") }
    /parsed into an integer/ { fact("type=integer") }
    / must be between / { split(after("between "), words, " "); fact("min=" words[1] "\tmax=" words[3]) }
    / must be one of / { choices = after("following: "); gsub(/ /, "", choices); fact("type=enum\tvalues=" choices) }
    function after(text) { return substr($0, index($0, text) + length(text)) }
    function fact(fields) { print $2 "\t" fields }'
}

describe_settings() {
  awk -F '\t' -v passwords="$PASSWORD_SETTINGS" '
    $0 == "VALUES" { is_value = 1; next }
    is_value { names[++count] = $1; value[$1] = $2; next }
    NF > 1 { facts[$1] = facts[$1] substr($0, length($1) + 1); has_facts = 1 }
    END { for (i = 1; i <= count; i++) print names[i] fields(names[i]) }

    function fields(name) {
      if (twin(name) != name && twin(name) in value) return "\talias=" twin(name)
      if (name ~ passwords) return "\trefused=it holds a password"
      return type(name) facts[name] (value[name] ~ /\\/ ? "" : "\tvalue=" value[name])
    }

    function type(name) {
      if (facts[name] ~ /\ttype=/) return ""
      # Only a number has a range.
      if (facts[name] ~ /\tmin=/ || (!has_facts && value[name] ~ /^-?[0-9]+$/)) return "\ttype=integer"
      return !has_facts && value[name] ~ /^(yes|no)$/ ? "\ttype=boolean\tvalues=yes,no" : ""
    }

    # The main name of a setting that has two.
    function twin(name) {
      sub(/slave/, "replica", name)
      sub(/^master/, "primary", name)
      sub(/ziplist/, "listpack", name)
      sub(/^lua-time-limit$/, "busy-reply-threshold", name)
      sub(/^commandlog-execution-slower-than$/, "slowlog-log-slower-than", name)
      sub(/^commandlog-slow-execution-max-len$/, "slowlog-max-len", name)
      return name
    }'
}
