# The first make decides whether the compiler is switched: not if CC or CXX was given to it.
_peak.given = $(filter command environment CC=% CXX=%,$(origin CC) $(origin CXX) $(call MAKEOVERRIDES))
_peak.found = $(shell command -v $(firstword $(value peak_switch{{tag}}) ''))
export _peak_switch := $(or $(value _peak_switch),$(if $(_peak.given),given,$(if $(_peak.found),found,missing)))#
_peak.on := $(if $(_peak.on),$(_peak.on) $(_peak_switch))#
