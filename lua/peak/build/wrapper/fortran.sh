# Ninja compiles a preprocessed copy of a Fortran source, whose first line names the original.
realpath() {
  like "$1" '*-pp.[fF]*' && set -- "$(sed -n '1s/^#.*"\(.*\)"/\1/p' "$1")"
  command realpath "$1"
}
# {{levers}}
