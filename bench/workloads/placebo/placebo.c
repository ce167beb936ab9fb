/* A program that no STAMP_* setting can speed up. Each changes one immediate in code that the
 * workload never runs: the binaries differ, so a tuner must time them, yet nothing moves. */
#include <inttypes.h>
#include <stdint.h>
#include <stdio.h>

#ifndef STAMP_A
#define STAMP_A 1
#endif
#ifndef STAMP_B
#define STAMP_B 1
#endif
#ifndef STAMP_C
#define STAMP_C 1
#endif
#ifndef STAMP_D
#define STAMP_D 1
#endif
#ifndef STAMP_E
#define STAMP_E 1
#endif
#ifndef STAMP_F
#define STAMP_F 1
#endif

enum { STEPS = 15000000 };

int main(int argc, char **argv)
{
    if (argc > 1) {
        int stamp =
            STAMP_A | STAMP_B << 2 | STAMP_C << 4 | STAMP_D << 6 | STAMP_E << 8 | STAMP_F << 10;
        return printf("%s %d\n", argv[0], stamp) < 0;
    }
    /* Marsaglia's xorshift: each step needs the last, so the loop cannot be shortened. */
    uint64_t state = 1;
    for (int step = 0; step < STEPS; step++) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
    }
    return printf("%" PRIu64 "\n", state) < 0;
}
