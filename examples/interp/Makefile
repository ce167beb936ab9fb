# A bytecode interpreter. Its virtual machine is a static library, built by a sub-make.

CFLAGS = -O2 -Wall -Wextra
objects = main.o compile.o

interp: $(objects) vm/libvm.a
	$(CC) $(CFLAGS) $(LDFLAGS) $(objects) vm/libvm.a -o $@

$(objects): compile.h vm/vm.h

vm/libvm.a: FORCE
	$(MAKE) -C vm

# There are 41,538 primes below 500,000, and 190,569,292 partitions of 100.
check: interp
	test "$$(./interp programs/primes.txt)" = 41538
	./interp programs/partitions.txt | grep -qx 190569292

clean:
	$(MAKE) -C vm clean
	rm -f interp $(objects)

.PHONY: check clean FORCE

PEAK_RUN = ./interp programs/primes.txt
PEAK_REF = ./interp programs/partitions.txt
-include ../../peak.mk
-include peak-flags.mk
