/* Heat spreading through a square plate whose edges are held at zero, by explicit finite
 * differences. Each step reads one grid and writes the other. */
#include <stdio.h>
#include <stdlib.h>

/* Diffusivity * time step / cell size^2. The scheme is stable up to 0.25. */
static const float diffusion = 0.2F;

static void step(size_t size, const float *now, float *next)
{
    for (size_t y = 1; y + 1 < size; y++) {
        const float *above = now + (y - 1) * size, *row = above + size, *below = row + size;
        for (size_t x = 1; x + 1 < size; x++) {
            float around = above[x] + below[x] + row[x - 1] + row[x + 1];
            next[y * size + x] = row[x] + diffusion * (around - 4 * row[x]);
        }
    }
}

/* A plate at 20 degrees, with a patch at 500 off its centre. */
static void heat_up(size_t size, float *plate)
{
    for (size_t y = 1; y + 1 < size; y++)
        for (size_t x = 1; x + 1 < size; x++) {
            int in_patch = x > size / 4 && x < size / 2 && y > size / 3 && y < 2 * size / 3;
            plate[y * size + x] = in_patch ? 500 : 20;
        }
}

static void report(size_t size, const float *plate)
{
    double sum = 0;
    float hottest = 0;
    for (size_t i = 0; i < size * size; i++) {
        sum += plate[i];
        if (plate[i] > hottest)
            hottest = plate[i];
    }
    printf("mean %.6f, hottest %.6f\n", sum / (double)(size * size), hottest);
}

int main(int argc, char **argv)
{
    size_t size = argc == 3 ? strtoul(argv[1], NULL, 10) : 0;
    if (size < 3 || size > 10000) {
        fputs("usage: heat SIZE STEPS, with a SIZE from 3 to 10000\n", stderr);
        return 2;
    }
    float *grids = calloc(2 * size * size, sizeof *grids);
    if (!grids) {
        perror("heat");
        return 1;
    }

    float *now = grids, *next = grids + size * size;
    heat_up(size, now);
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        step(size, now, next);
        float *spare = now;
        now = next;
        next = spare;
    }
    report(size, now);
    free(grids);
    return 0;
}
