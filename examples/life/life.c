/* life SIDE GENERATIONS SEED: prints how many cells live at the end. Seed 0 is one glider. */
#include "board/board.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { SMALLEST_SIDE = 5, LARGEST_SIDE = 10000 };

static void sow(struct board *board, uint32_t seed)
{
    static const int glider[][2] = {{0, 1}, {1, 2}, {2, 0}, {2, 1}, {2, 2}};
    if (seed == 0) {
        for (size_t i = 0; i < sizeof glider / sizeof *glider; i++)
            board_set(board, glider[i][0], glider[i][1], true);
        return;
    }
    for (int i = 0; i < board->side * board->side; i++) {
        seed = seed * 1664525U + 1013904223U;
        board_set(board, i / board->side, i % board->side, seed >> 30 == 0);
    }
}

static void step(const struct board *from, struct board *to)
{
    for (int row = 0; row < from->side; row++)
        for (int column = 0; column < from->side; column++) {
            int around = 0;
            for (int down = -1; down <= 1; down++)
                for (int right = -1; right <= 1; right++)
                    around += board_get(from, row + down, column + right);
            /* The count includes the cell itself. */
            bool survives = around == 4 && board_get(from, row, column);
            board_set(to, row, column, around == 3 || survives);
        }
}

int main(int argc, char **argv)
{
    long side = argc == 4 ? strtol(argv[1], NULL, 10) : 0;
    if (side < SMALLEST_SIDE || side > LARGEST_SIDE) {
        fprintf(stderr, "usage: life SIDE GENERATIONS SEED, with a side of %d to %d\n",
                SMALLEST_SIDE, LARGEST_SIDE);
        return 2;
    }
    struct board now = board_new((int)side), next = board_new((int)side);
    if (!now.cells || !next.cells) {
        perror("life");
        exit(1);
    }
    sow(&now, (uint32_t)strtoul(argv[3], NULL, 10));
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        step(&now, &next);
        struct board old = now;
        now = next;
        next = old;
    }
    long alive = 0;
    for (long i = 0; i < side * side; i++)
        alive += now.cells[i];
    printf("%ld alive\n", alive);
    free(now.cells);
    free(next.cells);
    return 0;
}
