# shellcheck shell=sh disable=SC2154,SC2086

# Gives the command a folder, with its sources and their functions. Clang names each function and
# its control flow when it has a profile that lacks them.
record() {
  scratch=$(mktemp -d "$_peak_profiles/compiles/XXXXXXXX") || exit
  printf '%s\n' "$_peak_root" $_peak_sources >"$scratch/sources"
  for word; do
    shift
    case $word in -w | -fprofile-generate=*) ;; *) set -- "$@" "$word" ;; esac
  done
  rehearse "$@" -fprofile-use="$_peak_profiles/empty" -mllvm -pgo-warn-missing-function \
    -Wbackend-plugin -fno-color-diagnostics -fmessage-length=0 >"$scratch/functions"
}

instrument() {
  (record "$@")
  exec "$@"
}
