#!/usr/bin/env bash
# What the scripts in images/ are written in. Each makes images from this machine's programs, and loads them into the
# node whose folder is $E2E_NODE. A scenario names those that it needs in a line `# Images: NAME...`.
set -euo pipefail

PATH=$PATH:/usr/sbin
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# stand_in NAME PATH...: as `scripts/images stand-in`.
stand_in() { make_and_load stand-in "$@"; }

# bare NAME PATH...: the same with no shell.
bare() { make_and_load bare "$@"; }

make_and_load() {
  scripts/images "$1" "$scratch/image.tar" "${@:2}"
  scripts/cluster load "$E2E_NODE" "$scratch/image.tar"
}

# image_of EXAMPLE TEXT: the name of that example's image which holds the text.
image_of() { kubectl kustomize "examples/$1" | sed -n "s/^[ -]*image: \(.*$2.*\)/\1/p" | sed -n 1p; }

# Prints the folder of PostgreSQL's programs.
postgres_programs() {
  scripts/install postgresql
  printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1
}
