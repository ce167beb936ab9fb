# Only the programs in peak_hot_programs, and libraries, are optimised when they are linked.
skips_lto=${peak_hot:+${peak_hot_programs:+$stage}}
for name in $peak_hot_programs -shared; do
  like "$IFS$*$IFS" "*[/o$IFS]$name$IFS*" && skips_lto=''
done
[ "$skips_lto" != link ] || drop=$drop$IFS-flto*
