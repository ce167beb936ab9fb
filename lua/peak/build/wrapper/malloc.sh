# The allocator goes into programs that load the C library, where it is installed. Where C++ may
# run, its library goes first: then `new` still throws, and still calls a project's own.
first=${peak_safe_malloc:+-l:libstdc++.so.6,}
for word; do case $word in
  -shared | --shared | -Wl,-shared | -r | -nostdlib) peak_malloc='' ;;
  -static | --static | -static-pie) peak_malloc='' ;;
  -stdlib=libc++) first=-lc++, ;;
esac; done
like "$*$peak_flags" '*-static-libstdc++*' && ! like "$drop" '*-static-lib*' &&
  like "$first" '*stdc++*' && first=-l:libstdc++.a,
allocator=${peak_malloc%%+*} glue=$state/$peak_malloc.o huge=0
like "$peak_malloc" '*+hugepages' && huge=1
glue_source='
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
/* The kernel refuses a request that it can never meet, unless told to reserve nothing. */
__attribute__((weak)) void *mmap(void *at, size_t size, int use, int flags, int file, off_t from) {
  Dl_info caller;
  if (size >> 30 && dladdr(__builtin_return_address(0), &caller) &&
      strstr(caller.dli_fname, "malloc.so"))
    flags &= ~MAP_NORESERVE;
  return mmap64(at, size, use, flags, file, from);
}
#ifdef mimalloc
#include <mimalloc.h>
/* As in the C library, a size of 0 frees the block, and a failure sets errno. */
void *realloc(void *block, size_t size) {
  static void *(*next)(void *, size_t);
  if (!next) next = dlsym(RTLD_NEXT, "realloc");
  return block && !size ? free(block), NULL : next(block, size);
}
static void failed(int error, void *unused) { errno = error == EOVERFLOW ? ENOMEM : error; }
__attribute__((constructor(101))) static void start(void) {
  mi_register_error(failed, NULL);
  if (HUGE) mi_option_enable(mi_option_large_os_pages);
}
#elif HUGE
__attribute__((weak)) const char *malloc_conf = "thp:always,metadata_thp:auto";
#endif'
if [ -z "$why" ] && [ "$stage" != compile ] && [ -n "$peak_malloc" ]; then
  if ! [ "$glue" -nt "$0" ]; then
    echo "$glue_source" | _peak_added='' _peak_unlogged=yes "$cc" $peak_usual -w -O2 -fPIC \
      "-D$allocator" "-DHUGE=$huge" -c -x c - -o "$glue.$$" 2>&- && mv "$glue.$$" "$glue"
  fi
  libraries=-Wl,--push-state,--no-as-needed,$first-l$allocator,--pop-state,-ldl
  if [ -f "$glue" ] && "$cc" $peak_usual -shared "$libraries" -o /dev/null 2>&-; then
    peak_flags=$peak_flags$IFS-Wl,$glue$IFS$libraries
  elif (set -C && : >"$state/warned-malloc-$_peak_run") 2>&-; then
    echo "peak: lib$allocator cannot be linked here; building without it" >&2
  fi
fi
