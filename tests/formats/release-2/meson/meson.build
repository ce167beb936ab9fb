project('p', 'c')
executable('prog', 'main.c')
