#include "board.h"

#include <stdlib.h>

struct board board_new(int side)
{
    return (struct board){side, calloc((size_t)side * (size_t)side, sizeof(bool))};
}

static int wrap(int index, int side)
{
    if (index < 0)
        return side - 1;
    return index == side ? 0 : index;
}

bool board_get(const struct board *board, int row, int column)
{
    return board->cells[wrap(row, board->side) * board->side + wrap(column, board->side)];
}

void board_set(struct board *board, int row, int column, bool alive)
{
    board->cells[row * board->side + column] = alive;
}
