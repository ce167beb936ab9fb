PEAK_RUN = build/life 128 300 1
PEAK_REF = build/life 200 200 7
PEAK_CHECK = cd build && ctest
include ../../peak.mk
