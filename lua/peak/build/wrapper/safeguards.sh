# What keeps the program the same: some sources are spared, and any choice brings peak_safe_flags.
for source in $sources; do
  is_among $peak_safe_untuned && why='any choice could change its results'
  is_among $peak_safe_no_lto && drop=$drop$IFS-flto*
done
has_choice=$peak_flags$peak_profile$_peak_profiles$_peak_switch
[ -z "$has_choice" ] || peak_flags=$peak_flags$IFS$peak_safe_flags
