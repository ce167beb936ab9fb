ifneq ($(or $(filter extra-prereqs,$(.FEATURES)),$(warning peak: the choices need GNU Make 4.3; building untuned)),)
# The folder .peak-state holds the wrapper under the name of each compiler, and goes first on PATH.
# /proc gives it a plain path where it has none. A final # keeps stray spaces out of a value.
_peak.file := $(or $(wildcard $(lastword $(MAKEFILE_LIST))),$(notdir $(lastword $(MAKEFILE_LIST))))#
export _peak_root := $(realpath $(dir $(_peak.file)))#
export _peak_run := $(shell echo $$PPID)#
export _peak_state := $(or $(shell pwd -P | grep -x '[A-Za-z0-9_./+-]*'),/proc/$(_peak_run)/cwd)/.peak-state#
override export PATH := $(_peak_state):$(value PATH)#
export MAKEFILES += $(_peak_state)/sub-make.mk
export _peak_result := $(if $(filter /%,$(_peak.file)),,$(dir $(_peak_state)))$(_peak.file)#
export PEAK_VERBOSE ?=
_peak.off := $(if $(filter-out y% Y% t% T% on On ON 1,$(if $(value PEAK_TUNED),$(PEAK_TUNED))),off)#
_peak.now := $(_peak.off) $(value peak_flags) $(notdir $(wildcard $(dir $(_peak.file))peak-profile/*)) $(file <$(_peak_result))
# Sub-makes read these lines too. The wrapper lists the targets that it makes, and new choices make them again.
MAKEFILE_LIST := $(filter-out $(lastword $(MAKEFILE_LIST)),$(MAKEFILE_LIST))
_peak.targets := $(sort $(patsubst /%,$(dir $(_peak_state))%,$(value peak_targets)) $(file <$(_peak_state)/targets))
$(wildcard $(_peak.targets)): .EXTRA_PREREQS += $(_peak_state)/choices $(wildcard $(_peak_result))
\% $(_peak_state)/choices $(wildcard $(filter %.o %.lo %.obj,$(_peak.targets))):
$(eval export _peak_making = $$(filter-out $$(_peak.targets),$(value _peak_making) $$@))
# A compiler that is named by its path is run through the wrapper. Make expands GPATH after the last makefile.
_peak.is_path = $(findstring /,$(firstword $(filter %cache %distcc,$(call $v)) $(lastword $(filter-out -%,$(call $v)))))#
GPATH += $(foreach v,CC CXX FC,$(if $(_peak.is_path),$(eval override $v = $(_peak_state)/run $(filter-out %/run,$(value $v)))))
# The folder is written just before the first recipe that needs it, and never under -n or -q.
_peak.stale = $(subst $(strip x $(_peak.now)),,$(strip x $(file <.peak-state/choices)))#
.PHONY: $(if $(_peak.stale),$(_peak_state)/choices)
_peak.data := $(addprefix peak_,compiler% flags% hot% keep level% malloc% profile% safe% usual%)
_peak.choices = $(if $(_peak.off),,$(foreach v,$(sort $(filter $(_peak.data),$(.VARIABLES))),choice $v $($v);))
_peak.names := s?ccache|distcc|(.+-)?(cc|c\+\+|gcc|g\+\+|clang|clang\+\+|gfortran|f77|f95)(-[0-9.]+)?#
_peak.found = $(shell IFS=: path='$(subst ','\'',$(PATH))'; ls $$path 2>&- | grep -xE '$(_peak.names)')
_peak.write = $(file >$1/run,#!/bin/sh -f)$(file >>$1/run,choices() { :; $(_peak.choices) })
_peak.write += $(file >>$1/run,$(value _peak.wrapper))$(file >$1/targets,$(_peak.targets))
_peak.write += $(file >$1/new,$(_peak.now))$(shell cd $1 && sed -i 's/ *$$//' run && sed -n /^MAKEFILE_LIST/,/^GPATH/p new >sub-make.mk)
_peak.write += $(shell cd $1 && tee $(_peak.found) <run >/dev/null; chmod -R a+rx .; mv new choices)
_peak.folder = $(shell mkdir -p .peak-state && echo '*' >.peak-state/.gitignore && echo made)#
_peak.is_due = $(and $@,$(filter-out peak-% %clean,$(or $(value MAKECMDGOALS),all)),$(_peak.stale),$(_peak.folder))#
_peak.is_dry = $(findstring n,$(subst q,n,$(firstword -$(MAKEFLAGS))))#
export _peak_ready = $(if $(_peak.is_dry),,$(if $(_peak.is_due),$(call _peak.write,.peak-state)))
define _peak.wrapper
case $0 in */run) ;; *) set -- "${0##*/}" "$@" ;; esac
case $PATH in *"${0%/*}":*) PATH=${PATH%%"${0%/*}":*}${PATH#*"${0%/*}":} ;; esac
# {{wrapper}}
endef
# {{paragraphs}}
endif
