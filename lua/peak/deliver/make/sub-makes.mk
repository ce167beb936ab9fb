# Sub-makes read this file too. Its path goes in a variable, since MAKEFILES cannot hold a space.
ifndef _peak_fragment
_peak.self := $(wildcard $(lastword $(MAKEFILE_LIST)))
export _peak_fragment := $(subst $(subst x,,x x),\ ,$(realpath $(_peak.self)))#
export MAKEFILES += $$(eval -include $$$$(value _peak_fragment))
endif
_peak.self ?= $(value _peak_fragment)#
MAKEFILE_LIST := $(filter-out $(subst \,,$(_peak.self)),$(MAKEFILE_LIST))
