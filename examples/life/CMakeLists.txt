# Conway's Game of Life: a program and a library in a subfolder. Tune it with `make -f tune.mk peak-tune`.
cmake_minimum_required(VERSION 3.19)
project(life C)

add_subdirectory(board)
add_executable(life life.c)
target_link_libraries(life board)

# A glider has five cells in every generation.
enable_testing()
add_test(NAME glider COMMAND life 8 40 0)
set_tests_properties(glider PROPERTIES PASS_REGULAR_EXPRESSION "^5 alive")

include(peak-flags.cmake OPTIONAL)
