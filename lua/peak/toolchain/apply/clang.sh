# shellcheck shell=sh disable=SC2154,SC2086

# Runs the command $@ as far as it makes no code, and prints what Clang says on the way.
rehearse() {
  "$@" -fsyntax-only -Xclang -emit-llvm-only -flto=thin -g0 -Wno-error 2>&1
}

# Runs the command. Clang finds its counts by itself, in clang.counts, so this only checks them.
compile() {
  said=''
  for source in $_peak_sources; do
    section=$(counts_of "$source")
    case $section in hot*) ;; *) continue ;; esac
    [ -n "$said" ] || said=$(rehearse "$@" -mllvm -pgo-view-raw-counts=text) || break
    functions=$(printf '%s\n' "$said" | sed -n 's/^Dump Function \(.*[:;]\)*\(.*\) Hash:/\2/p')
    check_hot
  done
  exec "$@"
}
