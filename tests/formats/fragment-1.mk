# Compiler flags tuned by peak. Commit this file; `make PEAK_TUNED=no` builds without them.
#   compiler  gcc version 12.2.0 (Debian 12.2.0-14+deb12u1)
#   CPU       AMD EPYC (family 26, model 2)
#   workload  ./prog
#   speed-up  2.720 (95% interval 2.681 to 2.760) in time, over the project's own flags

ifndef _peak_read
peak_format := 1
peak_compiler := gcc version 12
peak_target := x86_64

peak_flags := -DFAST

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
_peak_top := $(if $(realpath peak-flags.mk),$(_peak_top),$(if $(filter /%,$(_peak_self)),,$(_peak_top)/)$(dir $(_peak_self)))
_peak_dir ?= $(_peak_top)/.peak
export MAKEFILES += $(_peak_top)/peak-flags.mk
endif
_peak_same = $(and $(findstring $1,$2),$(findstring $2,$1))
_peak_quote = '$(subst ','\'',$1)'
_peak_files := $(sort $(patsubst peak_flags.%,%,$(filter peak_flags.%,$(.VARIABLES))))
_peak_state := $(strip $(if $(filter no No NO 0 off false,$(PEAK_TUNED)),,$(peak_flags) $(peak_profile) \
  $(foreach _peak_f,$(_peak_files),$(_peak_f): $(peak_flags.$(_peak_f)))))
# The record of the flags in force is a prerequisite of all that is compiled, so a change rebuilds it.
ifneq ($(file <$(_peak_dir)/applied),tuned: $(_peak_state).)
_peak_fresh := $(shell mkdir $(_peak_dir) 2>/dev/null && printf '\043 made by peak\n*\n' >$(_peak_dir)/.gitignore; \
  rm -rf $(_peak_dir)/shim; printf '%s\n' $(call _peak_quote,tuned: $(_peak_state).) >$(_peak_dir)/applied)
endif
_peak_stamp := $(if $(realpath $(_peak_dir)/applied),$(_peak_dir)/applied)
_peak_built = $(if $(call _peak_same,$(realpath $(_peak_top)/$1),$(CURDIR)),$(shell ls -d -- $2 2>/dev/null || :))
$(call _peak_built,.,*.o prog): .EXTRA_PREREQS += $(_peak_stamp)
ifneq ($(_peak_state),)
# $(call _peak_add,VARIABLES,COMPILER): nothing in a debug or sanitizer build, or under another compiler.
_peak_add = $(if $(_peak_busy),,$(foreach _peak_busy,1,$(call _peak_pick,$(call $2) $(foreach _peak_v,$1,$(call $(_peak_v))),$(call $2))))
_peak_pick = $(if $(filter -O0 -Og -fsanitize=% --coverage -fprofile-arcs -pg,$(lastword -O0 $(filter -O%,$1)) $(filter-out -O%,$1)),,$(if $(call _peak_fits,$2),$(call _peak_words)))
_peak_fits = $(if $(call _peak_same,$1,$(_peak_asked)),,$(eval _peak_asked := $$1)$(eval _peak_said := $$(shell LC_ALL=C $$1 -v 2>&1)))$(or \
  $(and $(findstring $(peak_compiler).,$(_peak_said)),$(findstring Target: $(peak_target)-,$(_peak_said))),$(shell mkdir $(_peak_dir)/warned \
  2>/dev/null && echo "peak: the flags were tuned for $(peak_compiler), not for this compiler; building untuned" >&2))
_peak_source = $(realpath $(firstword $(filter %.c %.cc %.cpp %.cxx %.C %.c++,$< $^)))
_peak_words = $(_peak_use) $(peak_flags) $(foreach _peak_f,$(_peak_files),$(if $(call _peak_same,$(realpath $(_peak_top)/$(_peak_f)),$(_peak_source)),$(peak_flags.$(_peak_f))))
%: private override CFLAGS += $(call _peak_add,CFLAGS,CC)
endif
unexport $(filter _peak_% peak_%,$(.VARIABLES))
export _peak_top _peak_dir $(if $(PEAK_TUNED),PEAK_TUNED)
endif
endif
