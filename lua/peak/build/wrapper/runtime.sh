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
own_strings='#include_next <bits/c++config.h>
#if _GLIBCXX_USE_CXX11_ABI && _GLIBCXX_EXTERN_TEMPLATE > 0
#undef _GLIBCXX_EXTERN_TEMPLATE
#define _GLIBCXX_EXTERN_TEMPLATE -1
#endif'
# Most strings that differ do so in their first character, which needs no call of memcmp.
quick_compare='#pragma once
#include <bits/c++config.h>
#define _PEAK_COMPARE(T) __attribute__((always_inline)) inline int _peak_compare(T *a, T *b, std::size_t n)
extern "C++" {
_PEAK_COMPARE(const void) { return __builtin_memcmp(a, b, n); }
_GLIBCXX17_CONSTEXPR _PEAK_COMPARE(const char) {
  return n && *a != *b ? (unsigned char)*a - (unsigned char)*b : __builtin_memcmp(a, b, n);
}
}
#define __builtin_memcmp _peak_compare
#include_next <bits/char_traits.h>
#undef __builtin_memcmp'
put_header() {
  header=$state/include/bits/$1
  [ -f "$header" ] || { mkdir -p "${header%/*}" && echo "$2" >"$header.$$" && mv "$header.$$" "$header"; }
}
if like "$peak_flags" '*-DPEAK_OWN_STRINGS*' && [ -z "$why" ] && [ -n "$sources" ]; then
  put_header c++config.h "$own_strings" && put_header char_traits.h "$quick_compare"
  peak_flags=$peak_flags$IFS-isystem$IFS$state/include
  # A rule that names this header must not stop make once the header is gone.
  like "$IFS$*$IFS" "*$IFS-MD$IFS*" && peak_flags=$peak_flags$IFS-MP
fi
