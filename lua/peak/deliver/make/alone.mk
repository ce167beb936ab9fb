_peak.self := $(wildcard $(lastword $(MAKEFILE_LIST)))
MAKEFILE_LIST := $(filter-out $(_peak.self),$(MAKEFILE_LIST))
