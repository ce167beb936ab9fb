/* Decides which compiles may leave this machine, and whether to believe what comes back.
 * `probes` is a folder with an object of each local compiler, as LANGUAGE/COMPILER_PATH.o. */
#pragma once

#include "words.h"

/* False if the command `line` needs this machine's files or CPU, or there is a halt. */
bool distribute_allows(const struct words *line, const char *probes);

/* Whether `object` bears the version stamp of the local `compiler`. */
bool distribute_stamp_matches(const char *object, const char *compiler, const char *probes);

/* Asks for the hosts to be probed again, by making the file `name` in `probes`. While the file
 * `halt` exists all compiles stay local; the file `doubt` stops nothing. */
void distribute_mark(const char *probes, const char *name);
