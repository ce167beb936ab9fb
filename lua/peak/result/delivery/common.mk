# The rest delivers the flags, here and in sub-makes. It needs nothing of peak.
_peak_read := 1
_peak_self := $(lastword $(MAKEFILE_LIST))
MAKEFILE_LIST := $(filter-out $(_peak_self),$(MAKEFILE_LIST))
ifeq ($(filter extra-prereqs,$(.FEATURES)),)
$(warning peak: the tuned flags need GNU Make 4.3 or later; building without them)
else ifneq ($(filter-out peak-%,$(or $(MAKECMDGOALS),all)),)
ifndef _peak_top
# The project's folder, through /proc if its name would need quoting.
_peak_top := $(shell case "$$(pwd -P)" in (*[!A-Za-z0-9_./+-]*) echo /proc/$$PPID/cwd;; (*) pwd -P;; esac; \
  rmdir .peak/warned 2>/dev/null)
_peak_top := $(if $(realpath {{name}}),$(_peak_top),$(if $(filter /%,$(_peak_self)),,$(_peak_top)/)$(dir $(_peak_self)){{up}})
_peak_dir ?= $(_peak_top)/.peak
export MAKEFILES += $(_peak_top)/{{name}}
endif
_peak_same = $(and $(findstring $1,$2),$(findstring $2,$1))
_peak_quote = '$(subst ','\'',$1)'
_peak_files := $(sort $(patsubst peak_flags.%,%,$(filter peak_flags.%,$(.VARIABLES))))
_peak_state := $(strip $(if $(filter no No NO 0 off false,$(PEAK_TUNED)),,$(peak_flags) $(peak_profile) \
  $(foreach _peak_f,$(_peak_files),$(_peak_f): $(peak_flags.$(_peak_f)))))
# The record of the flags in force is a prerequisite of all that is compiled, so a change rebuilds it.
ifneq ($(file <$(_peak_dir)/applied),tuned: $(_peak_state).)
_peak_fresh := $(shell mkdir $(_peak_dir) 2>/dev/null && printf '\043 made by peak\n*\n' >$(_peak_dir)/.gitignore; \
  printf '%s\n' $(call _peak_quote,tuned: $(_peak_state).) >$(_peak_dir)/applied)
endif
_peak_stamp := $(if $(realpath $(_peak_dir)/applied),$(_peak_dir)/applied)
_peak_built = $(if $(call _peak_same,$(realpath $(_peak_top)/$1),$(CURDIR)),$(shell ls -d -- $2 2>/dev/null || :))
{{targets}}
{{mechanism}}
unexport $(filter _peak_% peak_%,$(.VARIABLES))
export _peak_top _peak_dir $(if $(PEAK_TUNED),PEAK_TUNED)
endif
