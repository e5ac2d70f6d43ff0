# shellcheck shell=sh
# Reads how Redis or Valkey was set up, for a caller that cannot log in yet. It needs app.sh and passwords.sh.
#
# The server writes its title over its arguments and variables, and closes its config file. So the file is looked for
# where images and charts put it. What is read here is only something to try.

# Stands between the words of a line, which may hold spaces.
SEPARATOR=$(printf '\037')

# Prints the app's volumes, as the sidecar reaches them. Outside a pod, mounts are the machine's and not the app's.
volumes() {
  [ -n "${KUBERNETES_SERVICE_HOST:-}" ] || return 0
  cut -d ' ' -f 5 "/proc/${CONFIGURATOR_PID:-self}/mountinfo" | grep -vE '^/($|(proc|sys|dev)(/|$))' | sed 's/\\040/ /g' |
    while IFS= read -r path; do app_path "$path"; done
}

# files_like PATTERN: prints the files with such a name in the app's working folder and volumes, and one level below.
# shellcheck disable=SC2231,SC2254
files_like() {
  { ! app_is_visible || app_path .; volumes; } | while IFS= read -r folder; do
    for file in "$folder" "$folder"/$1 "$folder"/*/$1; do
      case $file in
        */$1) [ ! -f "$file" ] || printf '%s\n' "$file" ;;
      esac
    done
  done
}

# Prints the files that may be the server's config, the likeliest first.
config_files() {
  {
    recall config_file
    app_arguments | sed -n 2p | grep -v '^-'
    ! is_untargeted || app_arguments | grep '\.conf$'
    for name in redis valkey; do
      printf '%s\n' "/usr/local/etc/$name/$name.conf" "/etc/$name/$name.conf" "/etc/$name.conf" \
        "/opt/bitnami/$name/etc/$name.conf"
    done
  } | distinct | while IFS= read -r path; do app_path "$path"; done
  files_like '*.conf'
  files_like '*.acl'
}

# Prints the lines of config that tell how to reach the server: from its arguments, variables and files.
config_lines() (
  lines=$(
    arguments_as_config
    flags_as_config
    config_files | lines_of_files
  )
  # Files include others, three deep at most.
  for _ in 1 2 3; do
    [ -n "$lines" ] || break
    printf '%s\n' "$lines"
    lines=$(printf '%s\n' "$lines" | included_files | lines_of_files)
  done
  printf '%s\n' "$lines"
)

# Prints each `--NAME VALUE` of the app's as `NAME "VALUE"`.
arguments_as_config() {
  name=
  app_arguments | sed 's/[\\"]/\\&/g' | while IFS= read -r argument; do
    [ -z "$name" ] || printf '%s "%s"\n' "$name" "$argument"
    case $argument in
      --*) name=${argument#--} ;;
      *) name= ;;
    esac
  done
}

# Images take more arguments from these variables.
flags_as_config() {
  [ -n "${REDIS_ARGS:-}${REDIS_EXTRA_FLAGS:-}${VALKEY_EXTRA_FLAGS:-}" ] || return 0
  printf ' %s' "${REDIS_ARGS:-}" "${REDIS_EXTRA_FLAGS:-}" "${VALKEY_EXTRA_FLAGS:-}" | awk '{ gsub(/ --/, "\n"); print }'
}

# Reads paths, and prints the lines that matter of each file that is not a Sentinel's.
lines_of_files() {
  while IFS= read -r file; do
    if [ -f "$file" ] && [ -r "$file" ] && ! grep -q '^[[:space:]]*sentinel ' "$file"; then
      LC_ALL=C grep -aiE '^[[:space:]]*(include|aclfile|port|unixsocket|requirepass|user|tls-[a-z-]*)[[:space:]]' "$file"
    fi
  done
}

# Reads lines of config, and prints the files that they name. An `include` may have wildcards.
included_files() {
  directive 'include|aclfile' | while IFS= read -r pattern; do
    (
      IFS=
      for file in $(app_path "$pattern"); do printf '%s\n' "$file"; done
    )
  done
}

# directive REGEX: reads lines of config, and prints the arguments of each with such a name, unquoted as Redis does it.
directive() {
  LC_ALL=C awk -v name="^($1)\$" -v separator="$SEPARATOR" '
    function hex(digit) { return index("0123456789abcdef", tolower(digit)) - 1 }
    function take(count,  taken) { taken = substr(rest, 1, count); rest = substr(rest, count + 1); return taken }
    function escaped(  letter) {
      letter = take(1)
      if (letter == "x" && rest ~ /^[0-9a-fA-F][0-9a-fA-F]/) {
        letter = 16 * hex(take(1))
        return sprintf("%c", letter + hex(take(1)))
      }
      return index("nrtba", letter) ? substr("\n\r\t\b\a", index("nrtba", letter), 1) : letter
    }
    function word(  text, quote, letter) {
      while (rest != "") {
        letter = take(1)
        if (quote == "" && letter ~ /[ \t\r]/) break
        if (quote == "" && (letter == "\"" || letter == "\047")) quote = letter
        else if (letter == quote) break
        else if (letter == "\\" && quote == "\"") text = text escaped()
        else if (letter == "\\" && quote == "\047" && rest ~ /^\047/) text = text take(1)
        else text = text letter
      }
      sub(/^[ \t\r]+/, "", rest)
      return text
    }
    tolower($1) ~ name {
      rest = $0
      sub(/^[ \t]*[^ \t]+[ \t]+/, "", rest)
      line = word()
      while (rest != "") line = line separator word()
      print line
    }'
}

# The search takes a while, so a caller that will ask `configured` several times does it once beforehand.
load_config() {
  loaded_config=${loaded_config-$(config_lines)}
}

# configured REGEX: prints the arguments of that directive, wherever the config has it.
configured() {
  load_config
  [ -n "$loaded_config" ] || return 0
  printf '%s\n' "$loaded_config" | directive "$1" | distinct
}

# Prints `USER RULE` for each password, hash of one, or `nopass` of each ACL user who may run CONFIG.
acl_logins() {
  configured user | LC_ALL=C awk -F "$SEPARATOR" '{
    is_on = may_configure = 0
    for (i = 2; i <= NF; i++) {
      if ($i == "on" || $i == "off") is_on = $i == "on"
      if ($i ~ /^(allcommands|\+@all|\+@admin|\+@dangerous|\+config(\|set)?)$/) may_configure = 1
      if ($i ~ /^(nocommands|-@all|-@admin|-@dangerous|-config(\|set)?)$/) may_configure = 0
    }
    for (i = 2; i <= NF; i++) if (is_on && may_configure && $i ~ /^([>#]|nopass$)/) print $1, $i
  }'
}

# Prints the certificates that the server may take from a client, each with its key after the separator.
# Charts give their probes the server's own.
certificates() {
  {
    for name in REDIS VALKEY; do
      with_keys "$(app_variable "${name}_TLS_CERT_FILE")" "$(app_variable "${name}_TLS_KEY_FILE")"
    done
    with_keys "$(configured tls-client-cert-file)" "$(configured tls-client-key-file)"
    with_keys "$(configured tls-cert-file)" "$(configured tls-key-file)"
    files_like '*.crt' | grep -v '/ca\.crt$' | while IFS= read -r file; do readable_pair "$file" "${file%.crt}.key"; done
  } | distinct
}

# with_keys CERTIFICATES KEYS: both are lists of the sidecar's or the app's paths.
with_keys() {
  printf '%s\n' "$1" | distinct | while IFS= read -r certificate; do
    printf '%s\n' "$2" | distinct | while IFS= read -r key; do
      readable_pair "$(app_path "$certificate")" "$(app_path "$key")"
      readable_pair "$certificate" "$key"
    done
  done
}

readable_pair() {
  if [ -r "$1" ] && [ -r "$2" ]; then
    printf '%s\n' "$1$SEPARATOR$2"
  fi
}
