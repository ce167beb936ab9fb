# The flags are appended to the build's own, unless those ask for a debug build or the compiler is another.
_peak.skip := {{skip}}
_peak.cc = $(shell PATH='$(subst ','\'',$(PATH))' LC_ALL=C $1 -### 2>&1 | grep -oE '{{identity}}')
_peak.warn = {{warn}}
_peak.tuned = $(if $(filter-out $(_peak.cc),$(peak_compiler)),$(_peak.warn),{{words}})
_peak.pick = $(if $(filter $(_peak.skip),$< $(lastword {{no_level}} $(filter -O%,$2)) $(2:-O%=)),,$(_peak.tuned))
_peak.add = $(if $(_peak.on),$(foreach _peak.add,-w,$(call _peak.pick,$(call $1),$(foreach _v,$1 $2,$(call $(_v))))))
{{appends}}
