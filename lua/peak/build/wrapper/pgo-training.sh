# Instruments the program for the training runs. This paragraph is in no result.
# toolchain/training.lua writes the folder $_peak_profiles. Every link needs the run-time library.
if [ -z "$why" ] && { [ -n "$peak_profile" ] || [ "$stage" != compile ]; }; then
  export _peak_sources="${sources#?}"
  peak_flags=$peak_flags$IFS$(cat "$_peak_profiles/words") drop=$drop$IFS-flto
  if [ -n "$source" ] && like "$about" '*clang version*'; then
    set -- sh -f "$_peak_profiles/apply.sh" instrument "$@"
  fi
fi
