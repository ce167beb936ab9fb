# shellcheck shell=sh disable=SC2154,SC2016,SC2086
# Gives each function the counts that it had in training, and warns when a hot one has lost them.
# Written by peak. The wrapper in its result calls this as `sh -f apply.sh FUNCTION ARGUMENTS...`.
# It sets $_peak_root, the result's folder, and $_peak_sources, the sources of the command.
#
# functions.counts has a section for each source. A FLOW is a checksum of a function's control flow.
#   source PATH                from $_peak_root; a source that is not there is known by its file name
#   hot NAME FLOW...           a hot function, with each form that it had; "-" if it may be absent
#   function NAME FLOW TOTAL   a function that ran; with GCC, a line of each kind of counter follows
counts=${0%/*}/functions.counts state=${0%/*/*} IFS=$(printf '\t')

# Prints the section of the source $1.
counts_of() {
  sed -n 's/^source //p' "$counts" | {
    exact='' namesake=''
    while read -r path; do
      [ "$1" -ef "$_peak_root/$path" ] && exact=$path
      [ "${1##*/}" = "${path##*/}" ] && [ ! -e "$_peak_root/$path" ] && namesake=$path
    done
    heading="source ${exact:-$namesake}" awk '/^source / { on = $0 == ENVIRON["heading"]; next } on' "$counts"
  }
}

# A build is known by the make or Ninja that started it.
warn_once() {
  pid=$$ build=$_peak_run
  while [ -z "$_peak_run" ] && read -r _ program _ parent _ 2>&- <"/proc/$pid/stat"; do
    case $program in *make\) | *ninja*) build=$pid ;; esac
    pid=$parent
  done
  (set -C && : >"$state/warned-profile-$build") 2>&- || return 0
  echo "peak: $1, so the program may be slower. Run make peak-refresh to renew the profile." >&2
}

# Warns of a hot source that is gone, and succeeds if a source of this command has counts.
has_counts() {
  awk '/^source /{ path = substr($0, 8) } /^hot / && path !~ /^\*/ && !seen[path]++ { print path }' "$counts" |
    while read -r path; do
      [ -e "$_peak_root/$path" ] || find "$_peak_root" -name "${path##*/}" 2>&- | grep -q . ||
        warn_once "the hot source $path is gone, and its functions have lost their counts"
    done
  [ -n "$(for source in $_peak_sources; do counts_of "$source"; done)" ]
}

# Prints $functions, which this compile has, after the word "has"; and then $section.
both() { printf '%s\n' "$functions" | sed 's/^/has /' && printf '%s\n' "$section"; }

# Warns if a hot function of $section is not in $functions, whose lines start "NAME FLOW".
check_hot() {
  lost=$(both | awk '
    $1 == "has" { has[$2] = has[$2, $3] = 1 }
    $1 == "hot" {
      for (i = 3; i <= NF; i++) if ($i == "-" ? !($2 in has) : ($2, $i) in has) next
      lost = lost ", " $2
    }
    END { print substr(lost, 3) }')
  [ -z "$lost" ] || warn_once "hot functions in ${source#"$_peak_root"/} have lost their counts ($lost)"
}
