# Another compiler runs in the place of the project's, if that is the machine's usual GCC or Clang.
own_cc=$cc
case ${_peak_switch:+${cc##*/}} in
  cc | gcc | gcc-[0-9]* | clang | clang-[0-9]*) cc=${_peak_switch%% *} ;;
  c++ | g++ | g++-* | clang++*) cc=${_peak_switch##* } ;;
esac
case $cc in \~/*) cc=$HOME/${cc#*/} ;; esac
if [ "$cc" != "$own_cc" ] && ! command -v "$cc" >/dev/null; then
  (set -C && : >"$state/warned-$_peak_run") 2>&- && echo "peak: $cc is missing; using $own_cc" >&2
  cc=$own_cc
fi
# {{levers}}
# A command that is left alone keeps the project's compiler.
[ -n "$why" ] || [ "$cc" = "$own_cc" ] || case $1 in
  "$own_cc") shift && set -- "$cc" "$@" ;;
  *) launcher=$1 && shift 2 && set -- "$launcher" "$cc" "$@" ;;
esac
