# {{run}}
# Objects, and so archives, hold plain code that any compiler can link. Each has a twin that holds
# bytecode for link-time optimisation, filed under the object's name and checksum.
twins=$state/twins/objects last='' objects='' output='' folders=''
twin_of() {
  twin=$twins/${1##*/}
  [ -d "$twin" ] && [ -f "$1" ] && twin=$twin/$(sha1sum <"$1" | cut -c 1-40).o
}
for word; do case $last,$word in
  -o,* | *,-o?*) output=${word#-o} ;;
  -L,* | *,-L?*) folders=$folders$IFS${word#-L} ;;
  *,-r) stage=partial ;;
  *,[!-]*) name=${word##*/} && like "$sources$IFS" "*/$name$IFS*" &&
    objects=$objects$IFS${name%.*}.o ;;
esac; last=$word; done
if [ -n "$peak_safe_twins" ] && [ "$stage" = compile ] && [ -n "$source" ]; then
  for object in ${output:-$objects}; do twin_of "$object" && rm -f "$twin"; done
  if like "$added" '*-flto*'; then
    _peak_unlogged=yes "$@" $added >/dev/null 2>&1 && for object in ${output:-$objects}; do
      mkdir -p "$twins/${object##*/}" && cp "$object" "$twins/${object##*/}/$$"
    done
    _peak_added=$(printf '%s\n' ${_peak_plain-$added} | grep -v '^-flto' | paste -s -)
  fi
  "$@" $_peak_added || exit
  for object in ${output:-$objects}; do
    twin_of "$object" && { mv -f "${twin%/*}/$$" "$twin" 2>&- || rm -f "$twin"; }
  done
  exit 0
fi
# A link reads a twin under the object's own name, from folder $2.
put_twin() {
  twin_of "$1" && [ -f "$twin" ] && mkdir -p "$2" && cp "$twin" "$2/${1##*/}" && twin=$2/${1##*/}
}
# An archive that was made since the first twin is copied, with the twins in place of its members.
twin_archive() {
  [ "$1" -nt "$state/twins" ] && copy=$copies/$count && mkdir -p "$copy/1" || return
  ar xN 1 --output "$copy/1" "$1" $(ar t "$1" | sort -u | paste -s -) 2>&-
  members=$(ar t "$1" | awk '{ print ++seen[$0] "\t" $0 }' | while read -r nth name; do
    member=$copy/$nth/$name
    [ "$nth" = 1 ] || { mkdir -p "$copy/$nth" && ar xN "$nth" --output "$copy/$nth" "$1" "$name"; }
    [ -f "$member" ] || member=$name # of a thin archive
    put_twin "$member" "$copy/$nth" && member=$twin && : >"$copy/has-twin"
    printf '%s\t' "$member"
  done 2>&-)
  [ -f "$copy/has-twin" ] && $archiver qcs "$copy/${1##*/}" $members && word=$copy/${1##*/}
}
# A link takes the twins that it can find.
if [ -n "$peak_safe_twins" ] && [ "$stage" = link ] && like "$added" '*-flto*'; then
  archiver=ar$IFS--plugin=$("$cc" -print-file-name=liblto_plugin.so) count=0
  like "$about" '*clang version*' && archiver=$("$cc" -print-prog-name=llvm-ar)
  copies=$state/twins-$(printf '%s' "$PWD$*" | cksum | tr ' ' -)
  [ ! -d "$copies" ] || find "$copies" -delete
  for word; do
    shift && count=$((count + 1)) && case $word in
      "$output") ;;
      *.o | *.obj) put_twin "$word" "$copies/$count" && word=$twin ;;
      *.a) twin_archive "$word" ;;
      -l?*) for folder in $folders; do
        [ -e "$folder/lib${word#-l}.so" ] && break
        [ -e "$folder/lib${word#-l}.a" ] && { twin_archive "$folder/lib${word#-l}.a"; break; }
      done ;;
    esac
    set -- "$@" "$word"
  done
  trap '[ ! -d "$copies" ] || find "$copies" -delete' EXIT
  "$@" $added
  exit
fi
