# shellcheck shell=sh disable=SC2154,SC2086,SC2034

# Runs the command $@ but makes no code, and prints what Clang says on the way.
rehearse() {
  "$@" -fsyntax-only -Xclang -emit-llvm-only -flto=thin -g0 -Wno-error 2>&1
}

# A link that makes code warns of each function whose counts from after inlining no longer fit, and
# no option stops that. Where warnings are fatal, it runs again without those counts.
link_quietly() {
  said=$("$@" 2>&1)
  status=$?
  case $status,$said in [!0]*'(hash mismatch)'*)
    for word; do
      shift
      case $word in -fprofile-use=*) ;; *) set -- "$@" "$word" ;; esac
    done
    exec "$@" ;;
  esac
  printf %s "$said" | grep -vF '(hash mismatch)' >&2
  exit $status
}

# Runs the command. Clang finds its counts by itself, in clang.counts, so this only checks them.
compile() {
  said=''
  for source in $_peak_sources; do
    section=$(section_of "$source")
    [ "$(printf '%s\n' "$section" | grep -c '^hot ')" -gt 0 ] || continue
    [ -n "$said" ] || said=$(rehearse "$@" -mllvm -pgo-view-raw-counts=text) || break
    functions=$(printf '%s\n' "$said" | sed -n 's/^Dump Function \(.*[:;]\)*\(.*\) Hash:/\2/p')
    check_hot
  done
  case $IFS$*$IFS in *"$IFS-c$IFS"*) ;; *-DPEAK_CONTEXT_PROFILE*) link_quietly "$@" ;; esac
  exec "$@"
}
