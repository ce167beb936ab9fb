PEAK_CONFIGURE = cmake -B build -DCMAKE_BUILD_TYPE=Release
PEAK_BUILD = cmake --build build
PEAK_RUN = build/life 128 300 1
PEAK_REF = build/life 200 200 7
PEAK_CHECK = cd build && ctest
include ../../peak.mk
