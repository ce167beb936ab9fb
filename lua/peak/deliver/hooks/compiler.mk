# The compiler is switched, unless CC or CXX was given to make.
_peak.given = $(filter command environment CC=% CXX=%,$(origin CC) $(origin CXX) $(call MAKEOVERRIDES))#
export _peak_switch = $(strip $(if $(_peak.off)$(_peak.given),,$(foreach v,$(filter peak_switch%,$(.VARIABLES)),$($v))))#
