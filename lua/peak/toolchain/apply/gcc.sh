# shellcheck shell=sh disable=SC3013,SC2154,SC2016,SC2034

# Runs the compiler proper, $@, as far as its notes on the control flow. Prints their version, and
# NAME FLOW ID for each function. GCC's gcov-io.h describes the notes and the data file.
list_functions() {
  "$@" -flto -fno-fat-lto-objects -g0 -ftest-coverage -fprofile-note="$scratch/notes" \
    -flto-compression-level=1 -fno-ipa-cp -fno-ipa-sra -fno-ipa-icf \
    >/dev/null 2>&1 || return
  od -An -v -tu1 "$scratch/notes" | LC_ALL=C awk '
    function byte() {
      if (++field > NF) { if ((getline) < 1) exit; field = 1 }
      left--
      return $field + 0
    }
    function word(n, scale) {
      for (scale = 1; scale <= 16777216; scale *= 256) n += scale * byte()
      return n
    }
    function skip(bytes) { while (bytes-- > 0) byte() }
    BEGIN {
      skip(4); version = word()
      unit = version < 1110573056 ? 4 : 1 # before "B2", which is GCC 12, lengths are in words
      printf "=version %.0f %d\n", version, unit
      skip(unit == 1 ? 8 : 4); skip(unit * word() + 4)
      for (;; skip(left)) {
        tag = word(); left = unit * word()
        if (tag != 16777216) continue # 0x01000000 starts a function
        id = word(); skip(4); flow = word(); skip(4)
        for (name = ""; (letter = byte()); ) name = name sprintf("%c", letter)
        if (name ~ /^[^.]*\.[0-9]+$/) sub(/\..*/, "", name) # the number of a nested function
        printf "%s %.0f %.0f\n", name, flow, id
      }
    }'
}

# Prints GCC's data file, with the counts in $section that still fit one of $functions.
write_data() {
  printf %b "$(compare '
    function put(n, bytes) { for (; bytes--; n = int(n / 256)) printf "\\0%o", n % 256 }
    # Tags are in units of 0x10000: 256 is a function, 417 its arcs, and 41216 the summary.
    function record(tag, bytes) { put(tag * 65536, 4); put(bytes / unit, 4) }
    BEGIN {
      split("arcs quotients powers values calls - - order", kinds)
      for (i in kinds) tag[kinds[i]] = 415 + 2 * i
    }
    $2 == "=version" { unit = $4; printf "adcg"; put($3, unit == 1 ? 12 : 8) }
    $1 == "has" { id[$2] = id[$2, $3] = $4 }
    $1 == "summary" { record(41216, 4 * (NF - 1)); for (i = 2; i <= NF; i++) put($i, 4) }
    $1 == "function" {
      # The notes omit extern inline functions, so those have their id for a name.
      number = ($2, $3) in id ? id[$2, $3] : $2 ~ /^[0-9]/ ? $2 : 0
      fits = number && !written[number]++
      if (fits) { record(256, 12); put(number, 8); put($3, 4) }
    }
    !(fits && $1 in tag) { next }
    # GCC reads values and calls without checking their length, so both get room for an edit.
    # No value is kept, only the number of places that had one. A negative length means zeros.
    $1 == "arcs" { room = 2 * NF + 512 }
    $1 == "values" || NF == 1 { record(tag[$1], 65536 * 65536 * unit - 8 * (2 * $2 + room)); next }
    {
      last = $1 == "calls" ? NF + room : NF
      record(tag[$1], 8 * (last - 1))
      for (i = 2; i <= last; i++) put($i in id ? id[$i] : $i ~ /^[0-9]/ ? $i : 0, 8)
    }')"
}

# Sets $source, and $stem, after which GCC names its files. Fails unless $@ compiles a source.
read_command() {
  source=$_peak_sources stem='' option=''
  for word; do
    case $option in
      -dumpdir | -dumpbase) stem=$stem$word ;;
      -dumpbase-ext) stem=${stem%"$word"} ;;
      -E) return 1 ;;
    esac
    for known in $_peak_sources; do [ "$word" -ef "$known" ] && source=$known; done
    option=$word
  done
  case ${1##*/} in cc1 | cc1plus | f951) ;; *) false ;; esac
}

# GCC's driver starts each of its programs through this. The data file knows a static function by a
# number that changes with paths and with other functions, so it is written anew for each compile.
compile() {
  read_command "$@" || exec "$@"
  scratch=$(mktemp -d) || exit
  case $stem in /*) data=$scratch$stem.gcda ;; *) data=$scratch/.gcda ;; esac
  trap 'rm -f "$scratch/notes" "$data"; find "$scratch" -depth -exec rmdir {} +' EXIT
  trap 'exit 1' HUP INT TERM
  section=$(section_of "$source")
  # GCC counts after it has inlined small functions, so their limit stays as it was in training.
  limit=$(printf '%s\n' "$section" | awk '$1 == "inlining" { n = $2 } END { print n }')
  set -- "$@" ${limit:+"--param=early-inlining-insns=$limit"}
  functions=$(list_functions "$@") && mkdir -p "${data%/*}" && write_data >"$data"
  "$@" -fprofile-use="$scratch" -fprofile-prefix-path="$PWD/$stem" && check_hot
}
