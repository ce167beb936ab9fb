# An allocator is linked into these programs, where it is installed.
{{programs}}
_peak.has = $(if $(filter -static -static-pie,$3),,$(shell $2 -shared -l$1 -o /dev/null 2>/dev/null && echo yes))
_peak.lacks = $(if $(value _peak.said),,$(warning peak: lib$1 cannot be linked here; building without it))
_peak.link = {{link}}
_peak.try = $(if $(_peak.has),$(_peak.link),$(_peak.lacks)$(eval _peak.said := yes))
_peak.malloc = $(if $(and $1,$(filter $(_peak.programs),$(@F))),$(call _peak.try,$(strip $1),$2,$3 $(value LDFLAGS)))
