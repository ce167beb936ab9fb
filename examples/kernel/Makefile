# A numeric kernel in one C file.

CFLAGS = -O2 -Wall -Wextra

heat: heat.o
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

# A lone cell at 20 degrees keeps a fifth of its heat each step.
check: heat
	test "$$(./heat 3 2)" = "mean 0.088889, hottest 0.800000"

clean:
	rm -f heat heat.o

.PHONY: check clean

PEAK_RUN = ./heat 128 6000
PEAK_REF = ./heat 200 5000
-include ../../peak.mk
-include peak-flags.mk
