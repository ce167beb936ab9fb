/* Lists the writes that the kernel refuses a command, which may itself say nothing of them. */
#pragma once

/* The letter before each path in the list. */
enum { REFUSED_BY_MOUNT = 'm', ACCESS_DENIED = 'a' };

/* Opens the list for appending. */
int refusals_open(const char *path);

/* Forks, and returns in the child. The parent traces it and its descendants, and ends as it does.
 * Where tracing is forbidden, the child runs all the same and nothing is listed. */
void refusals_watch(int list);
