# Only the sources in peak_hot are compiled with the flags and the profile. Links get them too.
cold=${peak_hot:+$stage}
for source in $sources; do is_among "$peak_hot" && cold=''; done
[ "$cold" != compile ] || peak_flags='' peak_profile='' _peak_profiles=''
