# The profile of the training runs. Its paths are escaped for the shell; GCC names its files after $PWD.
_peak.word = $(shell printf %s '$(subst ','\'',$1)' | sed 's/[^[:alnum:]_./+-]/\\&/g')#
export _peak_build := $(or $(value _peak_build),{{build}})#
export PWD := $(shell cd "$$PWD" && pwd -P)#
_peak.folder := $(call _peak.word,$(_peak_source)/{{folder}})#
{{use}}
ifeq ($(if $(_peak.on),$(shell ls $(_peak.folder)/sources.txt 2>/dev/null),off),)
_peak.use := $(warning peak: {{folder}} is missing, so the build has no profile; commit that folder)
endif
