# shellcheck shell=sh
# Keeps a marked block of our own lines in one of the app's config files.
