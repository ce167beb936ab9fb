/* A square board whose edges wrap around. */
#pragma once

#include <stdbool.h>

struct board {
    int side;
    bool *cells;
};

/* All cells are dead; `cells` is NULL if there is no memory. */
struct board board_new(int side);
/* Each coordinate may lie one step off the board. */
bool board_get(const struct board *board, int row, int column);
void board_set(struct board *board, int row, int column, bool alive);
