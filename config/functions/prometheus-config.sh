# shellcheck shell=sh
# Adds the folder of rules to `rule_files` in Prometheus's config, and takes it out byte for byte. Needs copies.sh.

# It matches what `*` does. The odd spelling tells it from an entry of the owner's.
OUR_ENTRY="\"$RULES/?*\""
OUR_COMMENT='# added by configurator'

# Prints the path of the config, or nothing if that is not known.
config_file() {
  if [ -n "${WITH_CONFIG:-}" ]; then
    printf '%s\n' "$WITH_CONFIG"
  elif [ -n "$CONFIGURATOR_PID" ]; then
    app_option --config.file | grep . || default_config_file
  else
    # An agent would not start with rules. Before it has started, only its need of `remote_write` gives it away.
    copied_files | grep -E '/prometheus\.ya?ml$' | while IFS= read -r file; do
      grep -q remote_write "$file" || printf '%s\n' "$file"
    done | head -n 1
  fi
}

# Debian's build has a default of its own.
default_config_file() {
  if [ -e "$(app_path prometheus.yml)" ]; then
    echo prometheus.yml
  else
    echo /etc/prometheus/prometheus.yml
  fi
}

# has_our_entry PATH
has_our_entry() {
  grep -qsF "$OUR_ENTRY" "$(readable_path "$1")"
}

# names_folder PATH: whether the config has an entry for the folder, be it ours or the owner's.
names_folder() {
  sed 's/#.*//' "$(readable_path "$1")" | grep -qF "${RULES%/}/"
}

# add_entry PATH
add_entry() {
  advice="add $RULES/* to its \`rule_files\`"
  file=$(writable_path "$1") || fail "Prometheus does not read the rules, and the sidecar cannot write $1; $advice"
  # The dot keeps the file's last line breaks.
  text=$(with_entry "$file" && echo .) || fail "the sidecar cannot add to the \`rule_files\` of $1 as it is written; $advice"
  if ! printf '%s' "${text%.}" | is_valid_config && is_valid_config <"$file"; then
    fail "the sidecar cannot add to the \`rule_files\` of $1 as it is written; $advice"
  fi
  printf '%s' "${text%.}" | overwrite "$file"
}

# remove_entry PATH
remove_entry() {
  file=$(writable_path "$1") || fail "the sidecar cannot write $1 to take $OUR_ENTRY out of it"
  text=$(without_entry "$file" && echo .) || exit
  printf '%s' "${text%.}" | overwrite "$file"
}

is_valid_config() {
  promtool check config --syntax-only /dev/stdin >/dev/null 2>&1
}

# with_entry FILE: prints the YAML or JSON with our entry. It fails if `rule_files` is neither a list nor empty.
with_entry() {
  { cat "$1" && echo; } | LC_ALL=C awk -v entry="$OUR_ENTRY" -v comment="$OUR_COMMENT" '
    function is_blank(text) { return text ~ /^[ \t\r]*(#.*)?$/ }
    function content_after(n) {
      for (n++; n <= NR; n++) if (!is_blank(line[n]) && line[n] !~ /^(---[ \t\r]*(#.*)?$|%)/) break
      return n
    }
    function indent_of(n) { match(line[n], /^ */); return substr(line[n], 1, RLENGTH) }
    function insert(n, column, text) { line[n] = substr(line[n], 1, column) text substr(line[n], column + 1) }

    function add_key() {
      if (is_flow) return insert(first, index(line[first], "{"), "\"rule_files\": [" entry "], ")
      if (first > NR) first = NR
      insert(first, 0, indent_of(first) "rule_files: [" entry "] " comment "\n")
    }

    # The key ends at that column of line n.
    function add_to_key(n, column,    value, below) {
      value = substr(line[n], column + 1)
      below = content_after(n)
      if (value ~ /^[ \t]*\[/) insert(n, column + index(value, "["), entry ", ")
      else if (!is_flow && value ~ /^[ \t]+(null|Null|NULL|~)[ \t\r]*(#.*)?$/) insert(n, column, " [" entry "] #")
      else if (!is_blank(value)) exit 1
      else if (line[below] ~ /^[ \t]*\[/) insert(below, index(line[below], "["), entry ", ")
      else if (line[below] ~ /^ *-([ \t\r]|$)/) line[n] = line[n] "\n" indent_of(below) "- " entry " " comment
      else if (!is_flow && length(indent_of(below)) <= length(indent_of(n))) line[n] = line[n] "\n" indent_of(n) "- " entry " " comment
      else exit 1
    }

    { line[NR] = $0 }
    END {
      first = content_after(0)
      is_flow = line[first] ~ /^[ \t]*[{]/
      key = (is_flow ? "" : "^" indent_of(first)) "[\"\047]?rule_files[\"\047]?[ \t]*:"
      for (n = first; n <= NR; n++) if (!is_blank(line[n]) && match(line[n], key)) break
      if (n <= NR) add_to_key(n, RSTART + RLENGTH - 1)
      else add_key()
      for (n = 1; n <= NR; n++) printf "%s%s", (n > 1 ? "\n" : ""), line[n]
    }'
}

# without_entry FILE: prints the file as its owner wrote it.
without_entry() {
  { cat "$1" && echo; } | LC_ALL=C awk -v entry="$OUR_ENTRY" -v comment="$OUR_COMMENT" '
    function remove(text,    at) {
      at = index($0, text)
      if (at) $0 = substr($0, 1, at - 1) substr($0, at + length(text))
    }
    index($0, entry) && index($0, comment) { next }
    {
      remove("\"rule_files\": [" entry "], ")
      remove(" [" entry "] #")
      remove(entry ", ")
      printf "%s%s", line_break, $0
      line_break = "\n"
    }'
}
