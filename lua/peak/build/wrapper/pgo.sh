# Each source is compiled with the counts of the training runs.
if [ -z "$why" ] && [ -n "$peak_profile" ]; then
  counts=${_peak_profiles:-$_peak_root/peak-profile/$(printf '%s' "$peak_profile" | cut -s -f 2)}
  name=$(printf '%s' "${source#"$_peak_root"/}" | tr / '#')
  if like "$about" '*clang version*'; then
    mkdir -p "$state/profile" && cp "$counts"/default.* "$state/profile/$$" &&
      mv "$state/profile/$$" "$state/profile/all"
    peak_flags=$peak_flags$IFS-fprofile-use=$state/profile/all$IFS-Wno-backend-plugin
    peak_flags=$peak_flags$IFS-Qunused-arguments
  elif [ -n "$source" ] && [ -f "$(set +f && echo "$counts/$name".[cg]*)" ]; then
    mkdir -p "$state/profile/$name"
    (set +f && cp "$counts/$name".[cg]* "$state/profile/$name/$name.gcda")
    for word in "-fprofile-use=$state/profile/$name" -dumpdir / -dumpbase "$name" \
      --param=profile-func-internal-id=1 -fprofile-correction \
      -Wno-missing-profile -Wno-coverage-mismatch -fprofile-partial-training \
      -gno-record-gcc-switches; do peak_flags=$peak_flags$IFS$word; done
  fi
fi
