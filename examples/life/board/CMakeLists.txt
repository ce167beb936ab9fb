add_library(board STATIC board.c)
