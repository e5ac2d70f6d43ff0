# shellcheck shell=sh
# Finds the password that a server takes. It needs app.sh.
#
# A password goes only through pipes, variables and `printf`, which is part of the shell, so no command line shows it.

# password_in VARIABLE...: prints the value of each of the app's variables, and the file that VARIABLE_FILE names.
password_in() {
  for variable; do
    app_variable "$variable" || true
    if file=$(app_variable "${variable}_FILE"); then
      password_in_file "$file"
    fi
  done
}

# password_in_file PATH: prints what that file of the sidecar's or the app's holds, without the line breaks at its end.
password_in_file() {
  if content=$(cat "$1" 2>/dev/null || cat "$(app_path "$1")" 2>/dev/null); then
    printf '%s\n' "$content"
  fi
}

# Prints the password that `with` gives, and fails if it gives none.
given_password() {
  [ -z "${WITH_PASSWORD:-}" ] || printf '%s\n' "$WITH_PASSWORD"
  [ -z "${WITH_PASSWORD_FILE:-}" ] || password_in_file "$WITH_PASSWORD_FILE"
  [ -n "${WITH_PASSWORD:-}${WITH_PASSWORD_FILE:-}" ]
}

# A Secret can be rotated long before the server is, so what has worked is kept. The pod's /dev/shm is in memory, and
# outlives the sidecar's container.
memory_file() {
  printf '%s\n' "/dev/shm/configurator-$CONFIGURATOR_SERVICE.$1"
}

# remember NAME TEXT
remember() {
  (umask 077 && printf '%s\n' "$2" >"$(memory_file "$1").$$" && mv "$(memory_file "$1").$$" "$(memory_file "$1")") || true
}

# recall NAME: prints what was remembered, if anything.
recall() {
  cat "$(memory_file "$1")" 2>/dev/null || true
}
