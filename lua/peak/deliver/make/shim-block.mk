if is "$$cc" $(value peak_compiler{{tag}}); then set -- "$$@" {{words}}
  {{levers}}
  $(call _peak.own,{{tag}}); {{unfit}}exec "$$cc" "$$@"; fi
