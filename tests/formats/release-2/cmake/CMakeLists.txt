cmake_minimum_required(VERSION 3.19)
project(p C)
add_executable(prog main.c)
include(peak-flags.cmake OPTIONAL)
