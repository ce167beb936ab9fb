# The settings that SQLite's main.mk expects from its user, for a release build with one object a source.
TOP = .
BCC = gcc
TCC = gcc -O2
OPTS = -DNDEBUG -DSQLITE_THREADSAFE=0 -DSQLITE_OMIT_LOAD_EXTENSION
TLIBS = -lm
AR = ar cr
RANLIB = ranlib

include main.mk
