# A run-time library is copied only into programs, and only beside libraries known not to load it.
for word; do case $word in
  -shared | --shared | -Wl,-shared | -r | -c | -S | -rdynamic) drop=$drop$IFS-static-lib* ;;
  -l* | *.so | *.so.[0-9]*)
    like "$IFS$peak_safe_static$IFS" "*$IFS${word##*/}$IFS*" || drop=$drop$IFS-static-lib* ;;
esac; done
[ "$stage" = link ] || drop=$drop$IFS-Wl,-Bsymbolic*
like "$about" '*clang version*' && like "$peak_flags" '*-fno-semantic-interposition*' &&
  peak_flags=$peak_flags$IFS-Qunused-arguments
# libstdc++ has std::string ready made, unless its configuration says otherwise.
if like "$peak_flags" '*-DPEAK_OWN_STRINGS*' && [ -z "$why" ] && [ -n "$sources" ]; then
  header=$state/include/bits/c++config.h
  if [ ! -f "$header" ] && mkdir -p "${header%/*}"; then
    printf '%s\n' '#include_next <bits/c++config.h>' \
      '#if _GLIBCXX_USE_CXX11_ABI && _GLIBCXX_EXTERN_TEMPLATE > 0' \
      '#undef _GLIBCXX_EXTERN_TEMPLATE' '#define _GLIBCXX_EXTERN_TEMPLATE -1' '#endif' >"$header.$$"
    mv "$header.$$" "$header"
  fi
  peak_flags=$peak_flags$IFS-isystem$IFS$state/include
  # A rule that names this header must not stop make once the header is gone.
  like "$IFS$*$IFS" "*$IFS-MD$IFS*" && peak_flags=$peak_flags$IFS-MP
fi
