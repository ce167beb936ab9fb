ifneq ($(_peak_state),)
{{profile}}
# $(call _peak_add,VARIABLES,COMPILER): nothing in a debug or sanitizer build, or under another compiler.
_peak_add = $(if $(_peak_busy),,$(foreach _peak_busy,1,$(call _peak_pick,$(call $2) $(foreach _peak_v,$1,$(call $(_peak_v))),$(call $2))))
_peak_pick = $(if $(filter {{debug}},$(lastword {{unoptimised}} $(filter -O%,$1)) $(filter-out -O%,$1)),,$(if $(call _peak_fits,$2),$(call _peak_words)))
_peak_fits = $(if $(call _peak_same,$1,$(_peak_asked)),,$(eval _peak_asked := $$1)$(eval _peak_said := $$(shell LC_ALL=C $$1 -v 2>&1)))$(or \
  $(and $(findstring $(peak_compiler).,$(_peak_said)),$(findstring Target: $(peak_target)-,$(_peak_said))),$(shell mkdir $(_peak_dir)/warned \
  2>/dev/null && echo "peak: the flags were tuned for $(peak_compiler), not for this compiler; building untuned" >&2))
_peak_source = $(realpath $(firstword $(filter %.c %.cc %.cpp %.cxx %.C %.c++,$< $^)))
_peak_words = $(_peak_use) $(peak_flags) $(foreach _peak_f,$(_peak_files),$(if $(call _peak_same,$(realpath $(_peak_top)/$(_peak_f)),$(_peak_source)),$(peak_flags.$(_peak_f))))
{{appends}}
endif
