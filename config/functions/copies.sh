# shellcheck shell=sh
# Finds the app's files that the sidecar can edit. Needs app.sh and blocks.sh.

# Prints the files in the sidecar's copies of read-only mounts. They are all that is known before the app has started.
copied_files() (
  copies=$(CONFIGURATOR_PID=$PPID app_option --copy)
  printf '%s\n' "$copies" | distinct | while IFS= read -r copy; do
    for file in "${copy#*=}" "${copy#*=}"/*; do
      [ ! -f "$file" ] || printf '%s\n' "$file"
    done
  done
)

# real_path PATH: prints that path of the app's, absolute and with no links in it.
real_path() (
  root='' folder=$PWD
  if app_is_visible; then
    root=/proc/$CONFIGURATOR_PID/root
    folder=$(readlink "/proc/$CONFIGURATOR_PID/cwd")
  fi
  case $1 in
    /*) path_behind_links "$root" "$1" ;;
    *) path_behind_links "$root" "$folder/$1" ;;
  esac
)

# readable_path PATH: prints where the sidecar reads that path of the app's. If the app lacks it, it is the sidecar's own.
readable_path() (
  path=$(app_path "$1")
  [ -e "$path" ] || path=$1
  printf '%s\n' "$path"
)

# writable_path PATH: prints where the sidecar writes that file of the app's, and fails if it cannot.
writable_path() (
  # An app that has changed its user hides its root, but an injected sidecar has its volumes at the same paths.
  if ! app_is_visible; then
    CONFIGURATOR_PID=''
    [ -z "${1##/*}" ] || exit 1
  fi
  editable_path "$(real_path "$1")"
)
