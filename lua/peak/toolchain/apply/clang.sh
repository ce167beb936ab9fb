# shellcheck shell=sh disable=SC2154,SC2086,SC2034

# Runs the command $@ but makes no code, and prints what Clang says on the way.
rehearse() {
  "$@" -fsyntax-only -Xclang -emit-llvm-only -flto=thin -g0 -Wno-error 2>&1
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
  exec "$@"
}
