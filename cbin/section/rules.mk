# The run time that is linked into instrumented programs, and the tools that read C. The first needs
# x86-64 and the others libclang; peak says what is off without them.

LIBCLANG ?= $(lastword $(sort $(patsubst %/include/clang-c/Index.h,%,\
  $(wildcard /usr/lib/llvm-*/include/clang-c/Index.h))))

# $(call platform,COMPILER): its CPU, pointer size and C library. -dumpmachine ignores -m32 and musl-gcc.
platform = $(shell echo __x86_64__ __SIZEOF_POINTER__ __GLIBC__ | $1 -include limits.h -E -P - | tail -n 1)
tools_platform := $(call platform,$(CC) $(CPPFLAGS) $(CFLAGS))

ifeq ($(wordlist 1,2,$(tools_platform)),1 8)
all tools: $(BUILD)/bin/section-runtime.o
endif
# The installed libclang suits only what the machine's own compiler builds.
ifeq ($(tools_platform),$(call platform,cc))
all tools: $(if $(LIBCLANG),$(addprefix $(BUILD)/bin/peak-,context outline))
endif

# It runs between a caller and its callee, so it must leave the vector registers alone and call no
# library. CFLAGS could undo either.
$(BUILD)/bin/section-runtime.o: $(addprefix cbin/section/,hook.S dispatch.c replay.c control.c) \
  $(addprefix cbin/section/,kernel.h control.h replay.h)
	@mkdir -p $(@D)
	$(CC) $(required_flags) $(CPPFLAGS) $(filter -W%,$(CFLAGS)) -O2 -fPIC -fvisibility=hidden -ffreestanding \
	  -mgeneral-regs-only -fno-stack-protector -fcf-protection=none -U_FORTIFY_SOURCE \
	  -r -nostdlib $(filter-out %.h,$^) -o $@

$(addprefix $(BUILD)/bin/peak-,context outline): $(BUILD)/bin/peak-%: \
  $(addprefix cbin/section/,%.c syntax.c syntax.h) $(BUILD)/obj/libpeak.a $(headers)
	@mkdir -p $(@D)
	$(CC) $(required_flags) -isystem $(LIBCLANG)/include $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
	  $(filter %.c %.a,$^) -L$(LIBCLANG)/lib -lclang -lm -o $@
