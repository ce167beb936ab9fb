# The flags are appended to the build's own, unless those ask for a debug build or the compiler is another.
_peak.skip := {{skip}}
_peak.warn = {{warn}}
{{blocks}}
{{unfit}}
_peak.pick = $(if $(filter $(_peak.skip),$< $(lastword {{no_level}} $(filter -O%,$2)) $(2:-O%=)),,{{first}})
_peak.add = $(if $(_peak.on),$(foreach _peak.add,-w,$(call _peak.pick,$(call $1),$(foreach _v,$1 $2,$(call $(_v))))))
{{appends}}
