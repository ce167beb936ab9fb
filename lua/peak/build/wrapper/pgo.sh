# A source that ran in training is compiled with its counts. apply.sh, beside them, explains how.
add() { peak_flags=$peak_flags$IFS$*; }
if [ -z "$why" ] && [ -n "$peak_profile" ]; then
  id=${peak_profile%%"$IFS"*} counts=functions.counts
  like "$about" '*clang version*' && counts=clang.counts
  folder=${_peak_profiles:-$_peak_root/peak-profile$(echo "${peak_profile#"$id"}" | tr '\t' /)}
  profile=$state/profile-$id # a plain path, which is new for each profile
  [ "$profile" -ef "$folder" ] || ln -sfn "$folder" "$profile" 2>&-
  export _peak_sources="${sources#?}"
  if ! (cd "$profile" && ls apply.sh functions.counts $counts) >/dev/null 2>&1; then
    (set -C && : >"$state/warned-profile-$_peak_run") 2>&- && echo >&2 \
      "peak: peak-profile is missing or incomplete. Commit all of it, or run make peak-refresh."
  elif [ -n "$source" ] && ! sh -f "$profile/apply.sh" has_counts; then
    : # nothing of it ran
  elif [ $counts = clang.counts ]; then
    add "-fprofile-use=$profile/$counts" -Qunused-arguments -Wno-backend-plugin
    add -mllvm -pgso=false -mllvm -static-func-full-module-prefix=false
    [ -n "$_peak_profiles" ] || set -- sh -f "$profile/apply.sh" compile "$@"
  elif [ -n "$source" ]; then
    add "-fprofile-use=$profile/$counts" -fprofile-correction -fprofile-partial-training
    add -Wno-missing-profile -Wno-coverage-mismatch -gno-record-gcc-switches
    add -wrapper "sh,-f,$profile/apply.sh,compile"
  fi
fi
