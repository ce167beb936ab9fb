_peak.cc{{tag}} = $(shell PATH='$(subst ','\'',$(PATH))' LC_ALL=C $1 -### 2>&1|grep -oE '\w+ version {{version}}|Target: \w+')
{{long}}
_peak.tuned{{tag}} = $(if $(filter-out $(_peak.cc{{tag}}),{{compiler}}),$({{otherwise}}),{{words}})
