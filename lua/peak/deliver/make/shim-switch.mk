case $$_peak_switch,$$cc in (given,*) to=;; ({{cxx}}) to=$(word 2,$(value peak_switch{{tag}}));;
  ({{c}}) to=$(firstword $(value peak_switch{{tag}}));; (*) to=;; esac
if [ -z "$$to" ] || is "$$cc" $(value peak_compiler{{tag}}); then :
elif is "$$to" $(value peak_compiler{{tag}}); then cc=$$to
else lacks="$$to is missing or another version; "; fi
