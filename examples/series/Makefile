# Model-based rating: `make peak-sections`, then `make peak-tune PEAK_RATING=mbr`.

CFLAGS = -O2 -Wall -Wextra

series: series.o
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

clean:
	rm -f series series.o

.PHONY: clean

PEAK_RUN = ./series 12000
PEAK_REF = ./series 20000
-include ../../peak.mk
-include peak-flags.mk
