/* Blurs an image pyramid. The work in blur() depends on `side` alone, which takes three values, so
 * calls with equal `side` can be compared directly. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { LARGEST = 256, SMALLEST = 64 };

static uint8_t image[LARGEST * LARGEST], blurred[LARGEST * LARGEST];

static void blur(uint8_t *restrict to, const uint8_t *restrict from, int side)
{
    for (int y = 1; y < side - 1; y++)
        for (int x = 1; x < side - 1; x++) {
            int at = y * side + x;
            int around = from[at - 1] + from[at + 1] + from[at - side] + from[at + side];
            to[at] = (uint8_t)((4 * from[at] + around + 4) / 8);
        }
}

int main(int argc, char **argv)
{
    long frames = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
    uint32_t random = 1, checksum = 0;
    for (long frame = 0; frame < frames; frame++)
        for (int side = LARGEST; side >= SMALLEST; side /= 2) {
            random = random * 1664525 + 1013904223;
            image[(random >> 8) % (uint32_t)(side * side)] = (uint8_t)(random >> 24);
            blur(blurred, image, side);
            blur(image, blurred, side);
            checksum = checksum * 31 + image[(random >> 8) % (uint32_t)(side * side)];
        }
    printf("%u\n", checksum);
    return 0;
}
