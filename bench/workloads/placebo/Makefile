CFLAGS = -O2 -Wall -Wextra

placebo: placebo.c
	$(CC) $(CFLAGS) placebo.c -o $@

PEAK_RUN = ./placebo
PEAK_FLAGS = -DSTAMP_A=2 -DSTAMP_B=2 -DSTAMP_C=2 -DSTAMP_D=2 -DSTAMP_E=2 -DSTAMP_F=2
