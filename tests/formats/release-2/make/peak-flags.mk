# Compiler flags tuned by peak. Commit this file; `make PEAK_TUNED=no` builds without them.
#   compiler  gcc version 12.2.0 (Debian 12.2.0-14+deb12u1)
#   CPU       AMD EPYC (family 23, model 49)
#   workload  ./prog
#   speed-up  6.000 (95% interval 6.000 to 6.000) in min-metric, over the project's own flags
#             known for the training input only, since PEAK_REF was not set
#   settings  PEAK_ALLOW=pgo PEAK_FLAGS=-DFAST PEAK_OBJECTIVE=min-metric PEAK_BUDGET=10m
#   levers    pgo
peak_format := 2
peak_compiler := gcc version 12.2 x86_64
peak_flags := -DFAST
peak_profile := c743735a9dbaf9c6
#
# You may edit the flags above. The rest delivers them, and needs nothing of peak (checksum e05b412c).
ifeq (extra-prereqs,$(or $(filter extra-prereqs,$(.FEATURES)),$(warning peak: flags need make 4.3))$(value _peak.self))
_peak.self := $(wildcard $(lastword $(MAKEFILE_LIST)))
MAKEFILE_LIST := $(filter-out $(_peak.self),$(MAKEFILE_LIST))
# A final # keeps stray spaces out of a value.
_peak.on := $(if $(filter-out y% Y% t% T% on On ON 1,$(if $(value PEAK_TUNED),$(PEAK_TUNED))),,on $(peak_flags))#
# Where the project is, as the first make finds it.
export _peak_source := $(or $(value _peak_source),$(realpath $(dir $(_peak.self))))#
# Paths are escaped for the shell. GCC takes its folder from $PWD.
_peak.word = $(shell printf %s '$(subst ','\'',$1)' | sed 's/[^[:alnum:]_./+-]/\\&/g')#
export _peak_build := $(or $(value _peak_build),$(realpath .))#
export PWD := $(shell cd "$$PWD" && pwd -P)#
# The profile of the training runs, if all of it is there.
_peak.folder := $(call _peak.word,$(_peak_source)/peak-profile)#
_peak.use :=#
ifeq ($(and $(_peak.on),$(value peak_profile)),)
else ifeq ($(shell cat $(_peak.folder)/*.counts 2>/dev/null | wc -c),172)
# GCC reads only NAME.gcda. Whatever deletes such copies also deletes the target that makes them again.
_peak.copies := .peak-state/profile/c743735a9dbaf9c6/peak-copies.gcda#
_peak.copy = for f in $1/*.counts; do cat "$$f" >"$(@D)/$$(basename "$$f" .counts).gcda" || exit; done
.PHONY: $(filter-out $(wildcard $(_peak.copies)),$(_peak.copies))
.peak-state: | $(_peak.copies)
\%.gcda $(_peak.copies): ; @umask a+rx; mkdir -p $(@D); $(call _peak.copy,$(_peak.folder)); touch $@
_peak.use += -fprofile-use=$(call _peak.word,$(CURDIR))/.peak-state/profile/c743735a9dbaf9c6 -fprofile-correction
_peak.use += -Wno-missing-profile -Wno-coverage-mismatch -fprofile-prefix-path=$(call _peak.word,$(_peak_build))
_peak.use += -fprofile-partial-training -gno-record-gcc-switches
_peak.on += $(_peak.use)#
else ifndef _peak_warned
export _peak_warned := $(warning peak: peak-profile is missing or incomplete, so it is not used; commit all of it)yes
endif
# The folder .peak-state records the flags in force, in its .gitignore. A change rebuilds what is compiled.
.PHONY: $(shell printf '*\n%s' '$(subst ',,$(_peak.on))' | cmp -s - .peak-state/.gitignore || echo .peak-state)
.peak-state: $(_peak.self) ; @umask a+rx; mkdir -p $@; printf '*\n%s' '$(subst ',,$(_peak.on))' >$@/.gitignore; touch $@
*.o main.o: .EXTRA_PREREQS += .peak-state
# An object that has no rule stays as it is. The \% keeps the default goal where it was.
\% *.o:
# Sources added later wait for the shim too.
\% $(wildcard *.c): | .peak-state
# The flags are appended to the build's own, unless those ask for a debug build or the compiler is another.
_peak.skip := -O0 -Og -fsanitize=% --coverage -fprofile-arcs -pg %.s %.S %.asm %.f %.f90 %.F %.F90 %.cu
_peak.warn = $(warning peak: the flags are for $(peak_compiler), not for $1; building untuned)$(eval _peak.warn :=)
_peak.cc = $(shell PATH='$(subst ','\'',$(PATH))' LC_ALL=C $1 -### 2>&1|grep -oE '\w+ version \w+.\w+|Target: \w+')
_peak.words = $(_peak.use) $(peak_flags) $(value peak_flags.$<)
_peak.tuned = $(if $(filter-out $(_peak.cc),$(peak_compiler)),$(_peak.warn),$(_peak.words))
_peak.pick = $(if $(filter $(_peak.skip),$< $(lastword -O0 $(filter -O%,$2)) $(2:-O%=)),,$(_peak.tuned))
_peak.add = $(if $(_peak.on),$(foreach _peak.add,-w,$(call _peak.pick,$(call $1),$(foreach _v,$1 $2,$(call $(_v))))))
%: private override CFLAGS += $(call _peak.add,CC,CFLAGS)
endif
