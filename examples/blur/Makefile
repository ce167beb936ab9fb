# Context-based rating: `make peak-sections`, then `make peak-tune PEAK_RATING=cbr`.

CFLAGS = -O2 -Wall -Wextra

blur: blur.o
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

clean:
	rm -f blur blur.o

.PHONY: clean

PEAK_RUN = ./blur 1500
PEAK_REF = ./blur 2500
-include ../../peak.mk
-include peak-flags.mk
