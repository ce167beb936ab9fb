# Runs the command in "$@" with the choices added last, unless there is a reason ($why) not to.
[ -n "$_peak_root" ] && [ -z "${_peak_added+nested}" ] || exec "$@"
like() { case $1 in $2) ;; *) false ;; esac; }
state=${0%/*} IFS=$(printf '\t') tag=none level=${_peak_level:-none} drop=$_peak_drop
stage='' source='' sources='' why='' added='' missed=''
# The compiler is asked what it is once, and again when it or a folder of PATH has changed.
case $1 in *cache | *distcc | *icecc) cc=$2 ;; *) cc=${_peak_cc:-$1} ;; esac
# {{early}}
known=$state/${cc##*/}-$(IFS=: && stat -Lc %i%Y "$(command -v "$cc")" $PATH 2>&1 | cksum)
read -r about 2>&- <"$known" || about=$(LC_ALL=C "$cc" -v 2>&1 | paste -s - | tee "$known")
# `choices` calls `choice` with each line of the data, which takes what is for $cc and $source.
is() { [ "$source" -ef "$_peak_root/$1" ] || like "${source#"$_peak_root"/}" "${1%\%*}*${1#*%}"; }
is_among() { for file in $(IFS=,$IFS && printf '%s\t' $*); do is "$file" && return; done && false; }
choice() { name=$1 && shift && case $name in
  peak_compiler*) like "$about$about" "*$1 $2 $3[. ]*Target: $4-*" && tag=${name#*compiler} ;;
  peak_keep) is_among "$@" && why='PEAK_KEEP names it' ;;
  "peak_flags$tag".*) is_among "${name#*.}" && peak_flags=$peak_flags$IFS$* ;;
  "${name%%[@.]*}$tag") eval "${name%@*}=\$*" ;;
  peak_flags* | peak_malloc* | peak_profile*) missed=$missed$* ;; esac; } && choices
# The command's own decisions stand, but for those that the measured build had too: peak_usual.
for word; do like "$IFS$peak_usual$IFS" "*$IFS$word$IFS*" || case $word in
  -O*) level=$word ;;
  -c | -S) stage=compile ;;
  *-header | *.[gp]ch) stage=compile sources=$IFS ;;
  -E | -M | -MM | /dev/null | *conftest* | *cmTC_*) stage=probe && break ;;
  -fsanitize=* | -fprofile-* | --coverage | -pg | -m32 | -mx32 | --target=* | -target) why=$word ;;
  -mllvm) ;;
  -[fm]*) word=${word#-?} && word=${word#no-} && drop=$drop$IFS-*${word%%=*} ;;
  *.[ciCfF] | *.ii | *.c[cp] | *.[cC][pxP+][pxP+] | *.[fF][09][0358] | *.[fF][otpOTP][rnpRNP])
    [ -f "$word" ] && source=$(realpath "$word") && sources=$sources$IFS$source && choices ;;
  [!-]*) stage=${stage:-link} ;; esac; done
# A command below the measured level is left alone, and one above it keeps its level.
like "$stage,$sources" 'link,' && ! like "$level" '-O[0g]' && level=$peak_level
like ' -O0 none -Og -O -O1 -Oz -Os -O2 -O3 -Ofast ' "* $level *$peak_level *" && why="level $level"
[ "$level" = "$peak_level" ] || drop=$drop$IFS-O*
case $stage,$sources in probe,* | compile, | ,) why='no code to tune' _peak_making='' ;; esac
[ "$tag" = none ] && why="no choices for $cc" && [ -n "$missed" ] &&
  (set -C && : >"$state/warned-$_peak_run") 2>&- && echo "peak: $why; building untuned" >&2
# {{levers}}
for flag in $peak_flags; do for unwanted in $drop ${why:+*}; do
  like "${flag%%=*}" "$unwanted" && continue 2; done; added=$added$IFS$flag; done
[ -z "$_peak_making" ] || echo "$_peak_making" 2>&- >>"$state/targets"
case $PEAK_VERBOSE in [1yYtT]* | [oO][nN]) echo peak: "$@" $added ${why:+"# untuned: $why"} ;; esac
export _peak_added="$added" _peak_why="$why" _peak_scratch="$state"
# {{run}}
exec "$@" $added
