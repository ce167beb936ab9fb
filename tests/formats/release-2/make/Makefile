CFLAGS = -O2
prog: main.o ; $(CC) $(CFLAGS) -o $@ $^
-include peak-flags.mk
