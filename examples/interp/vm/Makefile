# The virtual machine, as a static library.

CFLAGS = -O2 -Wall -Wextra
objects = run.o storage.o

libvm.a: $(objects)
	rm -f $@
	$(AR) rcs $@ $(objects)

$(objects): vm.h

clean:
	rm -f libvm.a $(objects)

.PHONY: clean
