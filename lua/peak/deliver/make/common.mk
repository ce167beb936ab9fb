ifeq (extra-prereqs,$(or $(filter extra-prereqs,$(.FEATURES)),$(warning peak: flags need make 4.3))$(value _peak.self))
{{self}}
# A final # keeps stray spaces out of a value.
_peak.on := $(if $(filter-out y% Y% t% T% on On ON 1,$(if $(value PEAK_TUNED),$(PEAK_TUNED))),,on $(peak_flags))#
{{source}}
{{levers}}
# The folder .peak-state records the flags in force, in its .gitignore. A change rebuilds what is compiled.
.PHONY: $(shell printf '*\n%s' '$(subst ',,$(_peak.on))' | cmp -s - .peak-state/.gitignore || echo .peak-state)
{{stamp}}
{{targets}}
{{files}}
{{flags}}
{{automake}}
endif
