# Builds cmark as its CMake release build does, for the tuners that need a Makefile.
CFLAGS = -O3 -std=c99
CPPFLAGS = -DNDEBUG -I.
headers = config.h cmark_export.h cmark_version.h
objects = $(patsubst %.c,%.o,$(wildcard src/*.c))

cmark: $(objects)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(objects): $(headers)

config.h: src/config.h.in
	sed 's/^#cmakedefine/#define/' $< >$@

cmark_version.h: src/cmark_version.h.in
	sed 's/@PROJECT_VERSION[A-Z_]*@/0/g' $< >$@

cmark_export.h:
	echo '#define CMARK_EXPORT' >$@

.PHONY: clean
clean:
	rm -f cmark $(objects) $(headers)
