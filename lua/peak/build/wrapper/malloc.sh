# The allocator goes into programs that load the C library, where it is installed.
for word; do case $word in
  -shared | --shared | -r | -static | --static | -static-pie | -nostdlib) peak_malloc='' ;;
esac; done
if [ -z "$why" ] && [ "$stage" != compile ] && [ -n "$peak_malloc" ]; then
  if "$cc" $peak_usual -shared "-l$peak_malloc" -o /dev/null 2>&-; then
    peak_flags=$peak_flags$IFS-Wl,--push-state,--no-as-needed,-l$peak_malloc,--pop-state
  elif (set -C && : >"$state/warned-malloc-$_peak_run") 2>&-; then
    echo "peak: lib$peak_malloc cannot be linked here; building without it" >&2
  fi
fi
