# Ripples on a pond, in Fortran with modules and OpenMP.

FC = gfortran
FFLAGS = -O2 -Wall -Wextra -fopenmp

waves: main.o pond.o stencil.o
	$(FC) $(FFLAGS) $(LDFLAGS) $^ -o $@

%.o: %.f90
	$(FC) $(FFLAGS) -c $< -o $@

# A module is compiled before the files that use it.
main.o: pond.o
pond.o: stencil.o

# The drop keeps its volume until it reaches the bank, with any number of threads.
check: waves
	OMP_NUM_THREADS=1 ./waves 64 10 | grep -q '^volume *81.000'
	test "$$(OMP_NUM_THREADS=1 ./waves 64 99)" = "$$(OMP_NUM_THREADS=3 ./waves 64 99)"

clean:
	rm -f waves *.o *.mod

.PHONY: check clean

# Threads that spin while they wait are very slow on a busy machine.
export OMP_WAIT_POLICY = passive

PEAK_RUN = ./waves 500 150
PEAK_REF = ./waves 640 80
-include ../../peak.mk
-include peak-flags.mk
