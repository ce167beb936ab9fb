# gfortran reads a header by which it would call libmvec, which rounds differently. -nostdinc keeps
# it from that. C beside it in one command needs its headers, so there nothing is vectorised.
if [ -n "$has_choice" ] && [ -n "$peak_safe_fortran" ] && like "$sources$IFS" '*.[fF]*'; then
  case $sources$IFS in
    *.[cC]"$IFS"* | *.c[cp]"$IFS"* | *.c[px][px]"$IFS"*)
      peak_flags=$peak_flags$IFS-fno-tree-loop-vectorize$IFS-fno-tree-slp-vectorize ;;
    *) modules=$("$cc" -print-file-name=finclude)
      peak_flags=$peak_flags$IFS$peak_safe_fortran$IFS-fintrinsic-modules-path=$modules ;;
  esac
fi
