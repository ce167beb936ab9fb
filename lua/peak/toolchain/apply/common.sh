# shellcheck shell=sh disable=SC3013,SC2154,SC2086,SC2016,SC2030,SC2031
# Gives each function the counts that it had in training, and warns when a hot one has lost them.
# Written by peak. The wrapper in its result runs `sh -f apply.sh FUNCTION ARGUMENTS...`, and sets
# $_peak_root to the result's folder and $_peak_sources to the sources of the command.
#
# functions.counts has a section for each source. A FLOW is a checksum of a function's control flow.
#   source PATH               from $_peak_root; if nothing is there, its file name is enough
#   hot NAME FLOW...          a hot function and each form that it had; "-" if it may be absent
#   function NAME FLOW TOTAL  a function that ran; for GCC, a line for each kind of counter follows
counts=${0%/*}/functions.counts
state=${0%/*/*}
IFS=$(printf '\t')

# Prints the path under which the source $1 has a section, or the paths that a unity file includes.
paths_for() {
  included=$(sed -n 's,^#include *["<]\(/.*\)[">].*,\1,p' "$1" 2>&- | tr '\n' '\t')
  sed -n 's/^source //p' "$counts" | {
    while read -r path; do
      [ "$1" -ef "$_peak_root/$path" ] && printf '%s\n' "$path" && found=yes
      [ "${1##*/}" = "${path##*/}" ] && [ ! -e "$_peak_root/$path" ] && namesake=$path
      for file in $included; do
        [ "$file" -ef "$_peak_root/$path" ] && members=$members$IFS$path
      done
    done
    [ -n "$found" ] || printf '%s\n' ${namesake:-$members}
  }
}

# Prints the section of the source $1.
section_of() {
  found='' namesake='' members=''
  paths_for "$1" | awk '
    FILENAME != ARGV[2] { wanted["source " $0]; next }
    /^source / { is_wanted = $0 in wanted; next }
    is_wanted' - "$counts"
}

# Prints $1 once in a build, which is known by the make or Ninja that started it.
warn_once() {
  pid=$$ build=$_peak_run
  while [ -z "$_peak_run" ] && IFS=' ' read -r _ program _ parent _ 2>&- <"/proc/$pid/stat"; do
    case $program in
      *cmake\) | *sh\)) ;;
      *make\) | *ninja*) build=$pid ;;
      *) [ -z "$build" ] || break ;;
    esac
    pid=${parent:-0}
  done
  (set -C && : >"$state/warned-profile-$build") 2>&- || return 0
  echo "peak: $1. The program may be slower until you run make peak-refresh." >&2
}

# Warns if a hot source is gone. Succeeds if a source of this command has counts.
has_counts() {
  awk '/^source / { path = substr($0, 8) } /^hot / && path ~ /^[^*]/ { print path }' "$counts" |
    uniq | while read -r path; do
      [ -e "$_peak_root/$path" ] || [ -n "$(find "$_peak_root" -name "${path##*/}" 2>&-)" ] ||
        warn_once "$path is gone, so its hot functions have lost their counts"
    done
  [ -n "$(for source in $_peak_sources; do section_of "$source"; done)" ]
}

# Runs the awk program $1 on $functions, with the word "has" before each line, and then on $section.
compare() {
  { printf '%s\n' "$functions" | sed 's/^/has /' && printf '%s\n' "$section"; } | awk "$1"
}

# Warns if a hot function of $section is not among $functions, whose lines start with NAME FLOW.
check_hot() {
  lost=$(compare '
    $1 == "has" { has[$2] = has[$2, $3] = 1 }
    $1 == "hot" {
      for (i = 3; i <= NF; i++) if ($i == "-" ? !($2 in has) : ($2, $i) in has) next
      lost = lost ", " $2
    }
    END { print substr(lost, 3) }')
  [ -z "$lost" ] || warn_once "hot functions in ${source#"$_peak_root"/} lost their counts ($lost)"
}
