# Paths are escaped for the shell. GCC takes its folder from $PWD.
_peak.word = $(shell printf %s '$(subst ','\'',$1)' | sed 's/[^[:alnum:]_./+-]/\\&/g')#
export _peak_build := $(or $(value _peak_build),{{build}})#
export PWD := $(shell cd "$$PWD" && pwd -P)#
