# A ray tracer in C++.

CXXFLAGS = -std=c++17 -O2 -Wall -Wextra
objects = main.o geometry.o

raytracer: $(objects)
	$(CXX) $(CXXFLAGS) $(LDFLAGS) $(objects) -o $@

$(objects): geometry.hpp

# The checksum is that of an unoptimised build's image.
check: raytracer
	test "$$(./raytracer 64 10 | cksum)" = "3803125043 4109"

clean:
	rm -f raytracer $(objects)

.PHONY: check clean

PEAK_RUN = ./raytracer 320 30
PEAK_REF = ./raytracer 340 50
-include ../../peak.mk
-include peak-flags.mk
