# gfortran reads a header by which it would call libmvec, which rounds differently. -nostdinc keeps
# it from that. C beside it in one command needs its headers, so there nothing is vectorised.
languages=''
for source in $sources; do case ${source##*.} in
  [fF]*) languages=${languages}F ;;
  *) languages=${languages}C ;;
esac; done
[ -z "$has_choice" ] || [ -z "$peak_safe_fortran" ] || case $languages in
  *FC* | *CF*) peak_flags=$peak_flags$IFS-fno-tree-loop-vectorize$IFS-fno-tree-slp-vectorize ;;
  F*) modules=$("$cc" -print-file-name=finclude)
    peak_flags=$peak_flags$IFS$peak_safe_fortran$IFS-fintrinsic-modules-path=$modules ;;
esac
