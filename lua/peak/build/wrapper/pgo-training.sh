# Instruments the program for the training runs. This paragraph is in no result.
if [ -z "$why" ]; then
  peak_flags=$peak_flags$IFS-fprofile-generate=$_peak_profiles
  name=$(printf '%s' "${source#"$_peak_root"/}" | tr / '#')
  [ -z "$source" ] || like "$about" '*clang version*' ||
    for word in -dumpdir / -dumpbase "$name" \
      --param=profile-func-internal-id=1; do peak_flags=$peak_flags$IFS$word; done
fi
