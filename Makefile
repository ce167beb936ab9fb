# Builds peak's C tools. Projects being tuned include peak.mk, not this file.

BUILD ?= build
CFLAGS ?= -O2 -g
GSL_LIBS ?= -lgsl -lgslcblas
LDLIBS ?= -lelf -lxxhash

required_flags := -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64 -Wall -Wextra \
  -Icbin/lib -Ilua/peak/toolchain
tools := $(patsubst cbin/%.c,$(BUILD)/bin/%,$(wildcard cbin/peak-*.c))
library := $(patsubst cbin/%.c,$(BUILD)/obj/%.o,$(wildcard cbin/lib/*.c))
headers := $(wildcard cbin/lib/*.h lua/peak/toolchain/*.def)

.PHONY: all tools test strict lint bench clean
.SECONDARY:
.DELETE_ON_ERROR:

all tools: $(tools) $(BUILD)/bin/intercept.so $(BUILD)/bin/hasten.so

$(BUILD)/obj/%.o: cbin/%.c $(headers)
	@mkdir -p $(@D)
	$(CC) $(required_flags) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(BUILD)/obj/libpeak.a: $(library)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/bin/%: $(BUILD)/obj/%.o $(BUILD)/obj/libpeak.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -Wl,--as-needed $(GSL_LIBS) $(LDLIBS) -lm -pthread -o $@

# It is loaded into every program of a build, so it takes no flag that could bring in a run time.
$(BUILD)/bin/intercept.so: cbin/intercept.c $(headers)
	@mkdir -p $(@D)
	$(CC) $(required_flags) $(CPPFLAGS) $(filter -W% -g% -m% --target=%,$(CFLAGS)) -O2 -fno-stack-protector \
	  -shared -fPIC -nostdlib -Wl,-z,lazy $< -o $@

# Likewise, and it must load under an older glibc than this one, where dlsym is in libdl.
$(BUILD)/bin/hasten.so: cbin/hasten.c
	@mkdir -p $(@D)
	$(CC) $(required_flags) $(CPPFLAGS) $(filter -W% -g% -m% --target=%,$(CFLAGS)) -O2 -fno-stack-protector \
	  -shared -fPIC -nostdlib $< -Wl,--no-as-needed $(filter /%,$(shell $(CC) $(CFLAGS) -print-file-name=libdl.so.2)) \
	  -lgcc -o $@

# Rules for the optional parts, each beside its sources.
include $(wildcard cbin/*/rules.mk packaging/rules.mk)

test: all
	tests/run

# The tools once more, with warnings as errors.
strict:
	$(MAKE) -B tools CFLAGS='$(CFLAGS) -Werror'

lint: strict
	tests/lint

bench:
	bench/run tune $(if $(PROGRAMS),--programs $(PROGRAMS)) $(if $(TUNERS),--tuners $(TUNERS)) \
	  $(if $(BUDGET),--budget $(BUDGET))
	bench/run report

clean:
	rm -rf $(BUILD)
