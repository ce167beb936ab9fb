# The profile of the training runs, if all of it is there.
_peak.folder{{tag}} := $(call _peak.word,$(_peak_source)/{{folder}})#
_peak.use{{tag}} :=#
ifeq ($(and $(_peak.on),$(value peak_profile{{tag}})),)
else ifeq ($(shell cat $(_peak.folder{{tag}})/*.counts 2>/dev/null | wc -c),{{bytes}})
{{stage}}
{{use}}
_peak.on += $(_peak.use{{tag}})#
else ifndef _peak_warned
export _peak_warned := $(warning peak: {{folder}} is missing or incomplete, so it is not used; commit all of it)yes
endif
