/* Correlates stretches of a signal. Nearly every call of correlate() has another length, so there
 * are too many contexts to compare, but its time is a linear function of its loop counts. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { SAMPLES = 8192, SHORTEST = 500, LAGS = 8 };

static int16_t signal[2 * SAMPLES];

static uint32_t correlate(const int16_t *stretch, int length)
{
    uint32_t digest = 0;
    for (int lag = 1; lag <= LAGS; lag++) {
        int32_t sum = 0;
        for (int i = 0; i < length; i++)
            sum += stretch[i] * stretch[i + lag];
        digest = digest * 31 + (uint32_t)sum;
    }
    return digest;
}

static uint32_t next_random(void)
{
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return state >> 8;
}

int main(int argc, char **argv)
{
    long stretches = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
    for (int i = 0; i < 2 * SAMPLES; i++)
        signal[i] = (int16_t)((int)(next_random() % 512) - 256);
    uint32_t checksum = 0;
    for (long i = 0; i < stretches; i++) {
        int length = SHORTEST + (int)(next_random() % (SAMPLES - SHORTEST - LAGS));
        checksum += correlate(signal + next_random() % SAMPLES, length);
    }
    printf("%u\n", checksum);
    return 0;
}
