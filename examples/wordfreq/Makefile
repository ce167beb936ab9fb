# Re-execution-based rating: `make peak-sections`, then `make peak-tune PEAK_RATING=rbr`.

CFLAGS = -O2 -Wall -Wextra

wordfreq: wordfreq.o
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

clean:
	rm -f wordfreq wordfreq.o

.PHONY: clean

PEAK_RUN = ./wordfreq 12000
PEAK_REF = ./wordfreq 20000
-include ../../peak.mk
-include peak-flags.mk
