# Compiler flags tuned by peak. Commit this file; `make PEAK_TUNED=no` builds without them.
#   compiler  gcc version 12.2.0 (Debian 12.2.0-14+deb12u1)
#   CPU       Intel(R) Xeon(R) Processor @ 2.00GHz (family 6, model 85)
#   workload  ./prog | wc -l
#   speed-up  28.243 (95% interval 28.243 to 28.243) in size, over the project's own flags
peak_format := 2
peak_compiler := gcc version 12 x86_64
peak_flags := -DFAST
peak_flags.main.c := -DONLY
peak_malloc := mimalloc
#
#   compiler  Debian clang version 14.0.6
#   CPU       Intel(R) Xeon(R) Processor @ 2.00GHz (family 6, model 85)
#   workload  ./prog | wc -l
#   speed-up  27.295 (95% interval 27.295 to 27.295) in size, over the project's own flags
#   levers    pgo
peak_compiler@clang14 := clang version 14 x86_64
peak_flags@clang14 := -DMORE
#
# You may edit the flags above. The rest delivers them, and needs nothing of peak (checksum ebb2d7c8).
ifeq (extra-prereqs,$(or $(filter extra-prereqs,$(.FEATURES)),$(warning peak: flags need make 4.3))$(value _peak.self))
_peak.self := $(wildcard $(lastword $(MAKEFILE_LIST)))
MAKEFILE_LIST := $(filter-out $(_peak.self),$(MAKEFILE_LIST))
# A final # keeps stray spaces out of a value.
_peak.on := $(if $(filter-out y% Y% t% T% on On ON 1,$(if $(value PEAK_TUNED),$(PEAK_TUNED))),,on $(peak_flags))#
# Where the project is, as the first make finds it.
export _peak_source := $(or $(value _peak_source),$(realpath $(dir $(_peak.self))))#
# The folder .peak-state records the flags in force, in its .gitignore. A change rebuilds what is compiled.
.PHONY: $(shell printf '*\n%s' '$(subst ',,$(_peak.on))' | cmp -s - .peak-state/.gitignore || echo .peak-state)
.peak-state: $(_peak.self) ; @umask a+rx; mkdir -p $@; printf '*\n%s' '$(subst ',,$(_peak.on))' >$@/.gitignore; touch $@
*.o main.o work.o: .EXTRA_PREREQS += .peak-state
# An object that has no rule stays as it is. The \% keeps the default goal where it was.
\% *.o:
# A line peak_flags.A,B is added for the sources A and B.
_peak.comma := ,#
_peak.sets = $(sort $(patsubst peak_flags$1.%,%,$(filter peak_flags$1.%,$(.VARIABLES))))
_peak.listed = $(subst $(_peak.comma), ,$(_s))
_peak.path = $(realpath $(firstword $(filter %.c %.i %.cc %.cp %.cxx %.cpp %.CPP %.c++ %.C %.ii,$< $^)))#
_peak.name = $(subst $(_peak_source)/,,$(_peak.path))
_peak.own = $(foreach _s,$(_peak.sets),$(if $(filter $(_peak.listed),$(_peak.name)),$(peak_flags$1.$(_s))))
# An allocator is linked into these programs, where it is installed.
_peak.programs := prog
_peak.has = $(if $(filter -static -static-pie,$3),,$(shell $2 -shared -l$1 -o /dev/null 2>/dev/null && echo yes))
_peak.lacks = $(if $(value _peak.said),,$(warning peak: lib$1 cannot be linked here; building without it))
_peak.link = -Wl,--push-state,--no-as-needed,-l$1,--pop-state
_peak.try = $(if $(_peak.has),$(_peak.link),$(_peak.lacks)$(eval _peak.said := yes))
_peak.malloc = $(if $(and $1,$(filter $(_peak.programs),$(@F))),$(call _peak.try,$(strip $1),$2,$3 $(value LDFLAGS)))
# The flags are appended to the build's own, unless those ask for a debug build or the compiler is another.
_peak.skip := -O0 -Og -fsanitize=% --coverage -fprofile-arcs -pg %.s %.S %.asm %.f %.f90 %.F %.F90 %.cu
_peak.warn = $(warning peak: the flags are for $(peak_compiler) or $(peak_compiler@clang14), not for $1; building untuned)$(eval _peak.warn :=)
_peak.cc = $(shell PATH='$(subst ','\'',$(PATH))' LC_ALL=C $1 -### 2>&1|grep -oE '\w+ version \w+|Target: \w+')
_peak.words = $(peak_flags) $(call _peak.own,) $(call _peak.malloc,$(value peak_malloc),$1,$2)
_peak.tuned = $(if $(filter-out $(_peak.cc),$(or $(value peak_compiler),-)),$(_peak.tuned@clang14),$(_peak.words))
_peak.cc@clang14 = $(shell PATH='$(subst ','\'',$(PATH))' LC_ALL=C $1 -### 2>&1|grep -oE '\w+ version \w+|Target: \w+')
_peak.words@clang14 = $(peak_flags@clang14) $(call _peak.own,@clang14)
_peak.tuned@clang14 = $(if $(filter-out $(_peak.cc@clang14),$(or $(value peak_compiler@clang14),-)),$(_peak.warn),$(_peak.words@clang14))
_peak.pick = $(if $(filter $(_peak.skip),$< $(lastword -O0 $(filter -O%,$2)) $(2:-O%=)),,$(_peak.tuned))
_peak.add = $(if $(_peak.on),$(foreach _peak.add,-w,$(call _peak.pick,$(call $1),$(foreach _v,$1 $2,$(call $(_v))))))
%: private override CFLAGS += $(call _peak.add,CC,CFLAGS)
endif
