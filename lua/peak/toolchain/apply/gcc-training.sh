# shellcheck shell=sh disable=SC2154,SC2046

# Prints the functions as the compile that uses the profile will find them.
list_as_used() {
  list_functions "$@" -fno-profile-generate -fprofile-use="$scratch" -Wno-missing-profile
  rm -f "$scratch/notes"
}

# Gives each compile a folder, with its source, its arguments and its functions; the program writes
# its counts there. The file `twins` names the sources that are compiled with and without -fPIC.
instrument() {
  read_command "$@" || exec "$@"
  scratch=$(mktemp -d "$_peak_profiles/compiles/XXXXXXXX") || exit
  printf '%s\n' "$_peak_root" "$source" >"$scratch/sources"
  printf '%s\n' "$@" >"$scratch/arguments"
  if grep -qxF "${source##*/}" "$_peak_profiles/twins"; then
    like_twin=-fPIC
    grep -qix -e -fpic "$scratch/arguments" && like_twin=-fno-semantic-interposition
    if [ -e "$_peak_profiles/as-twins" ]; then
      set -- "$@" "$like_twin"
    else
      list_as_used "$@" "$like_twin" >"$scratch/twin"
    fi
  fi
  list_as_used "$@" >"$scratch/functions"
  exec "$@" $(cat "$_peak_profiles/skipped-${1##*/}") -fprofile-generate="$scratch" \
    -fprofile-prefix-path="$PWD/$stem"
}
